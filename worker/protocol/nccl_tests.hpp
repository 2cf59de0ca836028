#pragma once

#include "worker/protocol/recorded_run.hpp"
#include "worker/protocol/timer.hpp"

// The run and the timer of the programs that stand in for nccl-tests. Both follow `PerfLoop`.
namespace ranksweep {

/// Lays out its buffers, groups its calls and checks its results as nccl-tests does.
class NcclTestsRun final : public RecordedRun {
 public:
  using RecordedRun::RecordedRun;

  /// Accepts a call with no operation, since nccl-tests prints a row for every size.
  void set_up(const Variant& variant, const Params& params) override;
  void check() override;
  /// nccl-tests prints a time beside its count of wrong elements.
  bool reports_times() const override { return is_alive() || report.status == Status::wrong; }

 private:
  void adjust_buffers(std::vector<DeclaredBuffer>& buffers) override;
  Enqueue bind_calls() override;
  /// nccl-tests times a graph's first launch, and so its upload.
  Stream::Upload graph_upload() const override { return Stream::Upload::at_first_launch; }

  const PerfLoop& loop_ = *rank_.method().perf;
};

/// Times one batch by the host's clock, from the first launch until the device is idle.
class NcclTestsTimer final : public Timer {
 public:
  using Timer::Timer;

  /// Only sets the batch: the untimed calls and the capture come directly before each sample.
  void warm_up(VariantRun& run, const VariantRun* original) override;
  double time_replay(VariantRun& run) override;
  double replay(const VariantRun& run) override;

 private:
  const PerfLoop& loop_ = *rank_.method().perf;
};

}  // namespace ranksweep
