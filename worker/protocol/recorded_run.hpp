#pragma once

#include "worker/protocol/variant_run.hpp"
#include "worker/resources/variant_resources.hpp"

namespace ranksweep {

/// The run of a C++ variant: recorded operations, on buffers that the worker owns.
class RecordedRun : public VariantRun {
 public:
  RecordedRun(Rank& rank, const VariantSpec& spec);
  ~RecordedRun() override { end_calls(); }

  /// Runs the user's set-up, and makes its groups if the ranks agree on it.
  void set_up(const Variant& variant, const Params& params) override;
  void connect() override;
  /// Waits after each operation, so that a hang shows which rank never reached a collective.
  void make_first_call() override;
  void check() override;
  void disconnect() override;

  void call(std::size_t number) const override {
    for (const Enqueue& operation : calls_[number % calls_.size()]) operation();
  }
  void refresh() override;
  void reset() const { slot(0).run(variant_.reset); }

  const Workload& workload() const override { return variant_.workload; }
  CallTraits traits() const override;
  const Rotation& rotation() const override { return resources_.rotation(); }
  std::vector<std::span<const std::byte>> rotating_memory() const override;
  /// The first split that a call works within, or else the world.
  const RankGroup& timed_group() const override;
  std::vector<OutputStatistics> output_statistics() const override;
  Measured measured() const override;
  Metrics memory() const override;

  const RecordedVariant& variant() const { return variant_; }
  const Declarations& declarations() const { return variant_.declarations; }
  VariantResources& resources() { return resources_; }
  const VariantResources& resources() const { return resources_; }
  Slot slot(std::size_t index) const { return resources_.slot(index); }

 protected:
  // The two halves of `set_up`. Both are collective.
  void record_and_vote(const Variant& variant, const Params& params);
  void agree_on_resources();
  Enqueue bind_calls() override;

 private:
  /// May change the declared buffers, before the ranks compare them.
  virtual void adjust_buffers(std::vector<DeclaredBuffer>& /*buffers*/) {}
  virtual Stream::Upload graph_upload() const { return Stream::Upload::at_once; }
  std::size_t slots() const override { return resources_.slots(); }
  Graph record_graph() override;
  Ballot record_set_up(const Variant& variant, const Params& params);

  RecordedVariant variant_;
  VariantResources resources_;
  /// By slot.
  std::vector<std::vector<Enqueue>> calls_;
  bool is_connected_ = false;
};

/// Collective. Whether the check needs two copies of the rotating buffers, even if timing uses one.
bool needs_second_slot(const RecordedRun& run);

struct CheckPlan {
  /// Absent: the replay rounds, and then the race rounds that peer kernels need.
  std::optional<int> rounds = {};
  /// Whether to test that the inputs come back unchanged.
  bool watches_inputs = true;
};

/// See `VariantRun::check`.
void check_variant(RecordedRun& run, const CheckPlan& plan);

}  // namespace ranksweep
