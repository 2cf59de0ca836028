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
  void refresh() override { callable_->refresh(); }

  const Workload& workload() const override { return facts_.workload; }
  CallTraits traits() const override;
  const Rotation& rotation() const override { return rotation_; }
  std::vector<std::span<const std::byte>> rotating_memory() const override { return memory_; }
  std::vector<OutputStatistics> output_statistics() const override;
  Metrics memory() const override;

 private:
  std::size_t slots() const override { return rotation_.wanted_slots(); }
  Enqueue bind_calls() override;
  Graph record_graph() override;

  /// Collective. Runs code that may communicate, and votes on how it went.
  Ballot run_and_vote(const std::function<Ballot()>& work);
  Inspection run_check_round(int round, bool is_one_call);
  Ballot judge(Scorecard& scorecard, std::size_t number, CallResult& result, double least_scale);

  MakeCallable make_callable_;
  std::unique_ptr<Callable> callable_;
  CallableFacts facts_;
  Rotation rotation_{};
  std::vector<std::span<const std::byte>> memory_;
  std::optional<std::size_t> peak_bytes_;
};

}  // namespace ranksweep
