#pragma once

#include "launcher/ab/ab.hpp"
#include "launcher/cli/flag.hpp"

namespace CLI {
class App;
}

namespace ranksweep {

/// Adds the subcommands that work on results. The one that is chosen runs while `app` parses, sets
/// `status`, and throws Error for bad input.
void add_analysis_commands(CLI::App& app, TypedFlags& typed, int& status);
/// Adds `ab` in the same way. `run_arguments` are the words after `--`.
void add_ab_command(CLI::App& app, TypedFlags& typed, int& status,
                    const std::vector<std::string>& run_arguments, RunReader read_run);

}  // namespace ranksweep
