#pragma once

#include "launcher/jobs/cluster.hpp"
#include "launcher/sweep/sweep.hpp"

// Commands for the user to copy into a shell. None holds a secret's value.
namespace ranksweep {

/// The rows, the kernels, and the commands that would start the ranks.
std::string describe_dry_run(const Sweep& sweep, const Cluster& cluster);

/// For each of the first broken rows, the command that runs it alone. Each command ends in
/// `repeated_flags`. Empty if no row is broken.
std::string repeat_commands(const Sweep& sweep, const std::vector<std::string>& repeated_flags,
                            const Cluster& cluster);

}  // namespace ranksweep
