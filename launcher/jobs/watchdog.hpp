#pragma once

#include "worker/messages/rank_link.hpp"

// A watchdog is the process that mpirun, srun or torchrun sees of a rank. It starts the rank as its
// child, hands it the launcher's orders, and sends its state, output and journal to the launcher.
// So a rank makes no system call to be followed, and its last state is known even after SIGKILL.
namespace ranksweep {

/// The hidden subcommands that make this executable a watchdog and a rank.
constexpr const char* watchdog_command = "_watchdog";
constexpr const char* worker_command = "_worker";

/// For when MPI does not bear out the variable that gives a process its rank.
std::string doubt_of_rank(std::string_view rank_variable, int rank);

/// Starts a watchdog and its rank, whose number is in `rank_variable`. `wrapper` is shell text that
/// goes in front of the rank. `executable` is this program, on the rank's host.
Arguments watched_rank_command(Starter starter, const char* rank_variable,
                               const std::string& wrapper, const fs::path& executable);

/// Returns the exit status.
int watch_rank(const Arguments& arguments);

}  // namespace ranksweep
