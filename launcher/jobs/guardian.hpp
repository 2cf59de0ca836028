#pragma once

#include "launcher/jobs/job.hpp"

namespace ranksweep {

/// The hidden subcommand that makes this executable a guardian.
constexpr const char* guardian_command = "_guardian";

/// Runs mpirun, and leaves no process and no file behind, however the launcher ends.
int guard(const std::vector<std::string>& arguments);

/// Removes this user's folders in /dev/shm whose guardian was killed together with its launcher.
void remove_abandoned_mpi_files();

/// The launcher's end of a guardian.
class GuardedJob final : public Job {
 public:
  /// The job ends when this object, or this process, is gone. `is_local` says that all ranks are
  /// on this host.
  GuardedJob(const Command& command, bool is_local);
  GuardedJob(const GuardedJob&) = delete;
  GuardedJob& operator=(const GuardedJob&) = delete;
  ~GuardedJob() override;

  std::optional<int> wait(std::chrono::milliseconds patience) override;
  void stop() override;
  bool is_borrowed() const override { return false; }

 private:
  fs::path mpi_files_;
  Pipe report_;
  pid_t guardian_;
  std::optional<int> status_;
};

}  // namespace ranksweep
