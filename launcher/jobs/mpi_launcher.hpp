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

/// For srun, which reads it from `node_list_file`: thousands of names outgrow an argument.
std::string node_of_each_rank(const RankSpread& spread);

/// `variables` are set on all ranks.
Command launcher_command(const JobOptions& options, const RankSpread& spread,
                         const Variables& variables, const fs::path& spec);

/// The hidden subcommand that stands between mpirun and a --wrap command.
constexpr const char* wrapper_command = "_wrap";

/// `arguments` are the --wrap command and then the rank's own, which ends in the job's file. What
/// the command prints joins the rank's output; that it failed is said in mpirun's.
int run_wrapped(const std::vector<std::string>& arguments);

}  // namespace ranksweep
