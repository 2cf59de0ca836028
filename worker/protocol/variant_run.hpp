#pragma once

#include <string>
#include <vector>

#include "worker/protocol/findings.hpp"
#include "worker/protocol/vote.hpp"
#include "worker/resources/variant_resources.hpp"

namespace ranksweep {

/// One variant of one case on this rank: its calls, and what they have shown.
class VariantRun {
 public:
  VariantRun(Rank& rank, const VariantSpec& spec);
  VariantRun(const VariantRun&) = delete;
  VariantRun& operator=(const VariantRun&) = delete;

  /// Collective. Runs the user's set-up, and makes its groups if the ranks agree on it.
  void set_up(const CaseSpec& what);

  std::size_t batch() const { return batch_; }
  std::size_t max_batch() const;
  double operations_per_replay() const {
    return static_cast<double>(batch_) * workload().operations;
  }
  void set_batch(std::size_t calls);
  /// How many slots a replay goes through.
  std::size_t used_slots() const { return calls_.size(); }

  /// Waits after each operation, so that a hang shows which rank never reached a collective.
  void call_step_by_step() const;
  void call(std::size_t number) const {
    for (const Enqueue& operation : calls_[number % calls_.size()]) operation();
  }
  /// False if there was nothing to capture.
  bool capture();
  bool is_captured() const { return is_captured_; }
  bool has_host_nodes() const { return has_host_nodes_; }
  /// The graph once it is captured, and a loop of calls before that.
  void replay() const { replay_(); }
  /// Frees the graph, after which nothing can be replayed.
  void end_calls() { replay_ = nullptr; }

  /// Undoes what the last replay did to its inputs and its state.
  void refresh();
  void reset() const { slot(0).run(variant_.reset); }

  /// Tells the launcher what comes next, and how long this variant's replays are known to take.
  void enter(Phase phase) const;
  void note_call_time(double us) { call_seconds_ = us / 1e6; }

  Rank& rank() const { return rank_; }
  const std::string& name() const { return spec_.name; }
  const RecordedVariant& variant() const { return variant_; }
  const Declarations& declarations() const { return variant_.declarations; }
  const Workload& workload() const { return variant_.workload; }
  VariantResources& resources() { return resources_; }
  const VariantResources& resources() const { return resources_; }
  Slot slot(std::size_t index) const { return resources_.slot(index); }

  const std::size_t row_index;
  /// What the ranks have found together. Rank 0's is the one that is kept.
  Row row;
  RankFindings own;
  /// Of the samples, once they are in the row.
  double median_us() const;
  bool is_alive() const { return row.status == Status::ok; }
  /// Takes over the outcome of a vote.
  void set_status(const Ballot& outcome);

 private:
  Ballot record_set_up(const CaseSpec& what);

  Rank& rank_;
  const VariantSpec& spec_;
  RecordedVariant variant_;
  VariantResources resources_;

  std::size_t batch_ = 0;
  double call_seconds_ = 0;
  /// By slot.
  std::vector<std::vector<Enqueue>> calls_;
  /// Last, so that the graph goes before what it points to.
  Enqueue replay_;
  bool is_captured_ = false;
  bool has_host_nodes_ = false;
};

}  // namespace ranksweep
