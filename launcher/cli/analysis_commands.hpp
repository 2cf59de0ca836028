#pragma once

#include "launcher/cli/flags.hpp"

namespace CLI {
class App;
}

namespace ranksweep {

/// Adds the subcommands that work on results. The one that is chosen runs while `app` parses, sets
/// `status`, and throws Error for bad input.
void add_analysis_commands(CLI::App& app, TypedFlags& typed, int& status);
/// Adds `ab` in the same way. `run_arguments` are the words after `--`.
void add_ab_command(CLI::App& app, RunFlags& flags, int& status, const Arguments& run_arguments);
/// The flags that `compare` and `ab` share.
std::span<const Flag> compare_flags();

}  // namespace ranksweep
