#pragma once

#include <string>
#include <vector>

#include "launcher/sweep/spec.hpp"

// The command that starts ranks.
namespace ranksweep {

/// Throws, saying how to get it, when it is not on PATH.
fs::path find_launcher(MpiLauncher launcher);

struct RankSpread {
  /// With the ranks on each; empty for this host alone.
  std::vector<HostSlots> hosts;
  int ranks;
  bool is_oversubscribed = false;
};

/// For srun, which reads it from a file: thousands of names outgrow an argument.
std::string node_of_each_rank(const RankSpread& spread);

/// `variables` are set on all ranks. `node_list` is that file.
Command launcher_command(const JobOptions& options, const RankSpread& spread,
                         const Variables& variables, const fs::path& node_list);

}  // namespace ranksweep
