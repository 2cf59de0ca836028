#pragma once

#include <string>
#include <vector>

namespace ranksweep {

/// The whole command line, for a program with a `main` of its own; returns the exit status. Ranks
/// enter through that `main` too. `run` without a name runs `default_benchmarks`, or else all.
int run_command_line(int argc, char** argv,
                     const std::vector<std::string>& default_benchmarks = {});

}  // namespace ranksweep
