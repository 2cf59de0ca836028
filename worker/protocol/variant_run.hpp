#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "collectives/control.hpp"
#include "worker/api/registry.hpp"
#include "worker/protocol/scorecard.hpp"
#include "worker/protocol/vote.hpp"
#include "worker/resources/layout.hpp"
#include "worker/resources/monitor.hpp"
#include "worker/resources/rank.hpp"

namespace ranksweep {

/// One rank's times, metrics and warnings for a row.
struct RankFindings {
  RankTimes times;
  /// On the first rank of each group.
  std::optional<GroupTimes> group;
  Work work;
  Metrics metrics;
  std::vector<Warning> warnings;

  /// Adds its metrics and warnings. Of two values of one metric, the worse stays.
  void add(const Telemetry& telemetry);
};

/// Collective. Adds every rank's findings to rank 0's row.
void gather_findings(const Control& job, const RankFindings& local, LaunchReport& report);

/// What a call is known to do, as far as that bears on the warnings and the time limit.
struct CallTraits {
  bool waits_for_other_ranks = false;
  bool has_unequal_roles = false;
  bool has_branches = false;
  bool uses_windows = false;
  /// The worker does not see its operations. So it may compile for minutes in its first calls,
  /// read any memory, use other streams, and take longer to launch than to run.
  bool is_opaque = false;
  /// The cache should be cold, and is so for the first call of a replay alone.
  bool is_cold_only_once = false;
};

/// One variant of one case on this rank: its calls, and what they have shown.
class VariantRun {
 public:
  VariantRun(Rank& rank, const VariantSpec& spec);
  VariantRun(const VariantRun&) = delete;
  VariantRun& operator=(const VariantRun&) = delete;
  virtual ~VariantRun() = default;

  // The steps of the protocol, in their order. All are collective, and may set the status.
  virtual void set_up(const Variant& variant, const Params& params) = 0;
  /// Runs the workload's `connect` hook, once the buffers exist.
  virtual void connect() {}
  /// An untimed call that loads, compiles and connects, none of which may happen under capture.
  virtual void make_first_call() = 0;
  /// Captures the batch in a graph. Returns false if the graph is empty.
  bool capture();
  /// Replays the very graph that was timed, on new inputs and poisoned outputs, and sets the row's
  /// `check`. The timed data is lost.
  virtual void check() = 0;
  // These two also run for a variant that has failed.
  virtual void disconnect() {}
  virtual void tear_down() {}

  std::size_t batch() const { return batch_; }
  std::size_t max_batch() const;
  double operations_per_replay() const {
    return static_cast<double>(batch_) * workload().operations;
  }
  void set_batch(std::size_t calls);
  /// Lowers `max_batch`, unless the batch is fixed.
  void limit_batch(std::size_t calls) { batch_limit_ = std::min(batch_limit_, calls); }
  /// How many slots, or copies of its buffers, a replay goes through.
  std::size_t used_slots() const { return std::min(batch_, slots()); }

  virtual void call(std::size_t number) const = 0;
  bool is_captured() const { return is_captured_; }
  bool has_host_nodes() const { return has_host_nodes_; }
  /// Launches the graph, or before the capture makes the calls in a loop.
  void replay() const { replay_(); }
  /// Undoes what the last replay did to its inputs and its state.
  virtual void refresh() = 0;

  /// Tells the launcher what comes next, and how long this variant's replays are known to take.
  void enter(Phase phase) const;
  void note_call_time(double us) { call_seconds_ = us / 1e6; }

  Rank& rank() const { return rank_; }
  const VariantSpec& spec() const { return spec_; }
  Library& library() const { return rank_.library(spec_.library); }
  virtual const Workload& workload() const = 0;
  virtual Mode mode() const { return rank_.method().mode; }
  virtual CallTraits traits() const = 0;
  /// The warning for a cache that should be cold, if some call may find it warm.
  virtual std::optional<Warning> why_not_cold(bool can_evict) const;
  virtual const Rotation& rotation() const = 0;
  /// The memory to evict for a cold cache.
  virtual std::vector<std::span<const std::byte>> rotating_memory() const = 0;
  /// Collective. The ranks whose slowest gives a group's time.
  virtual const RankGroup& timed_group() const { return rank_.world(); }

  // These read what a replay has left.
  virtual std::vector<OutputStatistics> output_statistics() const = 0;
  virtual Measured measured() const { return {median_us(), {}}; }
  /// `peak_memory` where it is known, and `harness_memory` without the timer's.
  virtual Metrics memory() const = 0;

  const std::size_t row_index;
  /// What the ranks have found together. Rank 0's is the one that is kept.
  LaunchReport report;
  RankFindings findings;
  /// The median of the samples, once they are in the row.
  double median_us() const;
  bool is_alive() const { return report.status == Status::ok; }
  virtual bool reports_times() const { return is_alive(); }
  /// Sets the row's status and message to the outcome of a vote.
  void set_status(const Ballot& outcome);
  /// Collective. Ends a check; `why_inconclusive` says why a wrong result would have passed it too.
  void record_verdict(const Scorecard& scorecard, bool has_compared,
                      const std::function<std::string()>& why_inconclusive);

 protected:
  virtual std::size_t slots() const = 0;
  /// Returns the loop of `batch()` calls over the `used_slots()`.
  virtual Enqueue bind_calls() = 0;
  virtual Graph record_graph() = 0;

  /// The batch that an earlier launch or the user has chosen, if any.
  std::optional<std::size_t> fixed_batch() const {
    return spec_.batch ? spec_.batch : rank_.method().batch;
  }
  /// Frees the graph, which must go before what it points to.
  void end_calls() { replay_ = nullptr; }

  Rank& rank_;

 private:
  const VariantSpec& spec_;
  std::size_t batch_ = 0;
  std::size_t batch_limit_ = SIZE_MAX;
  double call_seconds_ = 0;
  Enqueue replay_;
  bool is_captured_ = false;
  bool has_host_nodes_ = false;
};

}  // namespace ranksweep
