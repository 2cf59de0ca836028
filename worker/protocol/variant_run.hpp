#pragma once

#include <string>
#include <vector>

#include "worker/api/registry.hpp"
#include "worker/protocol/vote.hpp"
#include "worker/resources/slot.hpp"

namespace ranksweep {

/// A check replays the timed graph in its first rounds, and then races the ranks of a peer kernel.
constexpr int replay_rounds = 3;
constexpr int max_race_rounds = 4;

/// One variant of one case on this rank: its buffers, and the calls that use them.
class VariantRun {
 public:
  VariantRun(Rank& rank, const VariantSpec& spec);
  VariantRun(const VariantRun&) = delete;
  VariantRun& operator=(const VariantRun&) = delete;

  /// Runs the user's set-up, and returns this rank's ballot on it.
  Ballot set_up(const CaseSpec& what);
  /// Collective. Agrees on the buffers' sizes.
  void agree_on_buffers();
  /// With at most `1 / divisor` of the slots that it wants.
  VariantNeed need(std::size_t divisor) const;
  /// Takes its place in the pool, and gives persistent buffers their first content.
  void assign_regions(std::vector<Region*> regions, std::size_t slots);

  std::size_t batch() const { return batch_; }
  std::size_t max_batch() const;
  double operations_per_replay() const {
    return static_cast<double>(batch_) * workload_.operations;
  }
  void set_batch(std::size_t calls);
  /// How many slots a replay goes through.
  std::size_t used_slots() const { return calls_.size(); }
  Slot slot(std::size_t index) const { return {rank_, regions_, index}; }

  /// Waits after each operation, so that a hang shows which rank never reached a collective.
  void call_step_by_step() const;
  void call(std::size_t number) const {
    for (const Enqueue& operation : calls_[number % calls_.size()]) operation();
  }
  /// False if there was nothing to capture.
  bool capture();
  bool is_captured() const { return is_captured_; }
  /// The graph once it is captured, and a loop of calls before that.
  void replay() const { replay_(); }

  /// Undoes what the last replay did to its inputs and its state.
  void refresh();
  void reset() const { slot(0).run(reset_); }
  void fill_for_check(const DeclaredBuffer& buffer, int round, std::size_t slot_index);
  /// Each byte of an element that holds no value.
  std::uint8_t poison_for(Buffer buffer, int round) const;
  void poison(Buffer buffer, int round, std::size_t slot_index) const;
  void run_hook(std::size_t slot_index, const std::function<void(Step&)>& hook);

  /// Tells the launcher what comes next, and how long this variant's replays are known to take.
  void enter(Phase phase) const;
  void note_call_time(double us) { call_seconds_ = us / 1e6; }

  Rank& rank() const { return rank_; }
  const std::string& name() const { return spec_.name; }
  const Declarations& declarations() const { return declarations_; }
  const Workload& workload() const { return workload_; }
  const Rotation& rotation() const { return rotation_; }
  const Region& region(Buffer buffer) const { return *regions_[buffer.index()]; }
  bool uses_peers() const;
  bool uses_rooted_collective() const;
  bool waits_for_other_ranks() const;

  const std::size_t row_index;
  /// What this rank has found.
  Row row;
  /// Of the samples, once they are in the row.
  double median_us() const;
  bool is_alive() const { return row.status == Status::ok; }
  /// Takes over the outcome of a vote.
  void set_status(const Ballot& outcome);

 private:
  void rehearse_hooks();
  std::string signature() const;
  void fill_timed(const DeclaredBuffer& buffer);
  void fill_normal(Buffer buffer, std::size_t count, const Inputs& inputs, std::size_t slot_index);

  Rank& rank_;
  const VariantSpec& spec_;
  Declarations declarations_;
  Workload workload_;
  std::vector<Operation> operations_;
  std::vector<Operation> reset_;
  /// What the fill and check hooks record, in all rounds.
  std::vector<Operation> rehearsed_;

  std::vector<BufferNeed> needs_;
  Rotation rotation_{};
  std::vector<Region*> regions_;
  std::size_t slots_ = 0;

  std::size_t batch_ = 0;
  double call_seconds_ = 0;
  /// By slot.
  std::vector<std::vector<Enqueue>> calls_;
  /// Last, so that the graph goes before what it points to.
  Enqueue replay_;
  bool is_captured_ = false;
};

}  // namespace ranksweep
