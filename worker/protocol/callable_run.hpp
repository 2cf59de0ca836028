#pragma once

#include "worker/api/callable.hpp"
#include "worker/protocol/variant_run.hpp"

namespace ranksweep {

/// The run of a variant that an interpreter calls.
class CallableRun final : public VariantRun {
 public:
  /// Runs the user's set-up for a case.
  using MakeCallable = std::function<std::unique_ptr<Callable>(const Params&)>;

  CallableRun(Rank& rank, const VariantSpec& spec, MakeCallable make_callable)
      : VariantRun(rank, spec), make_callable_(std::move(make_callable)) {}
  ~CallableRun() override { end_calls(); }

  void set_up(const Variant& variant, const Params& params) override;
  void make_first_call() override;
  void check() override;
  void tear_down() override;

  void call(std::size_t number) const override;
  void refresh() override;

  const Workload& workload() const override { return facts_.workload; }
  Mode mode() const override { return mode_; }
  CallTraits traits() const override;
  std::optional<Warning> why_not_cold(bool can_evict) const override;
  const Rotation& rotation() const override { return rotation_; }
  std::vector<std::span<const std::byte>> rotating_memory() const override {
    return callable_->touched_memory();
  }
  std::vector<OutputStatistics> output_statistics() const override;
  Metrics memory() const override;

 private:
  std::size_t slots() const override { return slots_; }
  Enqueue bind_calls() override;
  Graph record_graph() override;

  /// Collective. Runs code that may communicate, and votes on how it went.
  Ballot run_and_vote(const std::function<Ballot()>& work);
  /// Collective. Stops early if the variant fails or skips.
  void follow(const Steps& steps);
  /// Collective.
  void plan_slots();
  /// Collective. Makes an untimed replay from the state that a timed one starts in.
  void rehearse(const Enqueue& replay);
  void wait_for_calls() const;

  MakeCallable make_callable_;
  std::unique_ptr<Callable> callable_;
  CallableFacts facts_;
  Rotation rotation_{};
  Mode mode_ = Mode::graph;
  std::size_t slots_ = 1;
  /// Whether, on any rank, a call may find in the cache what the call before it has read.
  bool shares_memory_ = false;
};

}  // namespace ranksweep
