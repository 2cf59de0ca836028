#pragma once

#include "launcher/cli/flag.hpp"

namespace CLI {
class App;
}

namespace ranksweep {

/// Adds the subcommands that work on results. The one that is chosen runs while `app` parses, sets
/// `status`, and throws Error for bad input.
void add_analysis_commands(CLI::App& app, TypedFlags& typed, int& status);

}  // namespace ranksweep
