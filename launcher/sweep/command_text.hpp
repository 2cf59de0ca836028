#pragma once

#include "launcher/sweep/plan.hpp"

// Commands for the user to copy into a shell. None holds a secret's value.
namespace ranksweep {

/// The rows, the kernels, and the commands that would start the ranks.
std::string describe_dry_run(const RunOptions& options, const Plan& plan, const Results& results,
                             const Cluster& cluster);

/// For each of the first broken rows, the command that runs it alone. Empty if there is none.
std::string repeat_commands(const RunOptions& options, const Plan& plan, const Results& results,
                            const Cluster& cluster);

}  // namespace ranksweep
