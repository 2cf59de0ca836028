#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>
#include <thread>

#include "core/process.hpp"
#include "worker/messages/job_spec.hpp"

namespace ranksweep {

enum class Phase {
  start_up,
  set_up,
  allocation,
  connection,
  first_call,
  warm_up,
  capture,
  timing,
  check,
  disconnection,
  tear_down,
  report,
  shut_down
};

template <>
struct Names<Phase> {
  static constexpr auto what = "phase";
  static constexpr auto all = name_list(
      "start-up", "set-up", "allocation", "connect", "the first call", "warm-up", "capture",
      "timing", "the check", "disconnect", "teardown", "reporting", "shut-down");
};

enum class Ending { none, finished, terminated, error, skipped, exited, crashed };

/// What a rank is doing. It lives in shared memory, so the rank's watchdog can read it even after
/// a SIGKILL.
struct RankState {
  static constexpr std::int64_t no_row = -1;

  /// See `JobSpec::number`. It is 0 before the first job.
  std::uint64_t job = 0;
  char host[160]{};
  int pid = 0;
  std::int64_t row = no_row;
  Phase phase = Phase::start_up;
  /// How many phases it has entered.
  std::uint64_t phases = 0;
  /// See `SyncPosition`.
  std::uint64_t sync_points = 0;
  std::uint64_t calls = 0;
  std::uint64_t group = 0;
  bool is_in_call = false;
  /// Counts all signs of progress, such as phases and samples.
  std::uint64_t progress = 0;
  /// Counts up while the process runs at all.
  std::uint64_t beats = 0;
  /// Wall-clock time of the last beat, or of the ending.
  std::int64_t last_seen_ns = 0;
  Ending ending = Ending::none;
  /// The signal that ended it, or the status with which it exited, if either is known.
  int signal = 0;
  std::optional<int> exit_status;
  /// How much it had printed by its ending. Open MPI's stack trace follows.
  std::int64_t output_bytes = 0;
  /// Its process no longer exists.
  bool is_gone = false;
  /// Last, since its unused end is not sent.
  char message[2048]{};
};

/// Begins the line that a rank prints for an error before it has a state.
constexpr std::string_view start_error_prefix = "ranksweep on ";

std::string serialize(const RankState& state);
RankState parse_rank_state(const std::string& bytes);

/// Follows what a rank does. A method that throws ends the job.
class Progress {
 public:
  virtual ~Progress() = default;

  virtual void enter(Phase phase, std::int64_t row) = 0;
  virtual void note_progress() {}
  /// Counts the next `seconds` as progress, for a step that is known to be slow.
  virtual void allow(double /*seconds*/) {}
  /// Called again and again while the device keeps the rank waiting for long.
  virtual void keep_waiting() {}
};

/// Publishes this rank's state while it exists, crashes and calls of exit() included.
class StatePublisher final : public Progress {
 public:
  /// A rank that `lingers` lives on for some seconds after a fault, so that the launcher can report
  /// it before the job's mpirun ends all processes.
  StatePublisher(RankState& state, std::uint64_t job, bool lingers);
  StatePublisher(const StatePublisher&) = delete;
  StatePublisher& operator=(const StatePublisher&) = delete;
  ~StatePublisher() override;

  void enter(Phase phase, std::int64_t row) override;
  void note_progress() override;
  void allow(double seconds) override;

  /// Records the error and ends the process at once: unwinding could wait for ranks that will
  /// never come. Without a publisher the message goes to standard error. In a process that is not
  /// ours, it throws.
  [[noreturn]] static void abort_with(std::string_view message, Ending ending = Ending::error);

 private:
  void beat_until(const std::stop_token& stop);

  RankState* state_;
  std::atomic<std::chrono::steady_clock::time_point> allowed_until_;
  Pipe lifeline_;
  pid_t witness_;
  std::jthread heartbeat_;
};

}  // namespace ranksweep
