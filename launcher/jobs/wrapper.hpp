#pragma once

#include <string>
#include <vector>

namespace ranksweep {

/// The hidden subcommand that stands between mpirun and a --wrap command.
constexpr const char* wrapper_command = "_wrap";

/// `arguments` are the --wrap command and then the rank's own, which ends in the job's file. What
/// the command prints joins the rank's output; that it failed is said in mpirun's.
int run_wrapped(const std::vector<std::string>& arguments);

}  // namespace ranksweep
