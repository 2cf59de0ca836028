#pragma once

#include "worker/protocol/timer.hpp"

namespace ranksweep {

/// Times a CUDA graph without the host's delays. A sample is queued behind two kernels. The gate
/// waits until the host has queued everything. The alignment then holds each GPU until the last one
/// is ready, so that groups contend and no sample includes a late rank's delay.
class GraphTimer final : public StreamTimer {
 public:
  explicit GraphTimer(Rank& rank);

  /// Gives a gate that has timed out another chance, unless it has never worked.
  void begin_case() override {
    if (gate_has_worked_) timeouts_in_a_row_ = 0;
  }
  double time_replay(VariantRun& run) override;
  void release() override { barrier_memory_.release(); }

  /// After two timeouts in a row, samples are taken without the gate.
  bool includes_launch_delay() const override { return timeouts_in_a_row_ >= 2; }
  /// Ranks leave an all-reduce one after another.
  bool leaves_skew() const override { return all_reduce_element_ != nullptr; }

 private:
  bool align_by_peer_barrier();
  void align_by_all_reduce();
  double replay_behind_gate(const VariantRun& run);

  MappedMemory gate_;
  int timeouts_in_a_row_ = 0;
  bool gate_has_worked_ = false;
  Arena barrier_memory_;
  Memory all_reduce_element_;
  Enqueue align_ = [] {};
};

}  // namespace ranksweep
