#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "launcher/sweep/spec.hpp"

namespace ranksweep {

/// The hidden subcommand that runs one sweep for a `ChildSweeps`.
constexpr const char* child_sweep_command = "_sweep";
/// Returns the exit status.
int run_child_sweep(const Arguments& arguments);

/// Sweeps in processes of their own, side by side, so that none can stop or stall another.
class ChildSweeps {
 public:
  struct Ended {
    std::size_t number;
    int exit_status;
    /// Absent if the sweep was refused, or its process died.
    std::optional<Results> results;
    /// Why the sweep could not run or finish. For another executable, the end of what it printed.
    std::string error;
  };

  /// Defers interruptions, so that the children can stop their ranks before this process ends.
  ChildSweeps();
  ChildSweeps(const ChildSweeps&) = delete;
  ChildSweeps& operator=(const ChildSweeps&) = delete;
  /// Ends the children that still run.
  ~ChildSweeps();

  /// No other running sweep may have the same `number`. A spec with no launches is only planned.
  void start(std::size_t number, const SweepSpec& spec);
  /// The same for another executable. `words` are its whole `run` command, except for --json.
  void start(std::size_t number, Arguments words);
  std::size_t running() const { return numbers_.size(); }
  /// Waits for any one to end. After an interrupt it passes the signal on, waits for all children,
  /// and throws `Interrupted`.
  Ended wait();

 private:
  fs::path file(std::size_t number, const char* extension) const;
  void spawn_child(std::size_t number, Arguments words);
  void end_all(int signal);
  Ended collect(std::size_t number, int exit_status) const;

  TemporaryDirectory directory_;
  std::map<pid_t, std::size_t> numbers_;
};

}  // namespace ranksweep
