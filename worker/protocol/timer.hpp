#pragma once

#include <optional>

#include "worker/protocol/alignment.hpp"
#include "worker/protocol/variant_run.hpp"

namespace ranksweep {

/// Times replays. What is not const is collective.
class Timer {
 public:
  explicit Timer(Rank& rank);

  /// Gives a gate that has failed another chance, unless it has never worked.
  void begin_case();
  void release();

  /// This rank's microseconds for one replay, or infinity if the sample is void.
  double time_replay(VariantRun& run);
  /// Brings the buffers, the cache and the ranks to where a timed replay starts.
  void prepare(VariantRun& run);
  /// A replay as the mode runs it, to its end.
  double replay(const VariantRun& run);

  bool can_evict() const { return !gate_ || eviction_buffer_ != nullptr; }
  /// False once the gate has timed out twice in a row: launch delay is then in the samples.
  bool is_gated() const { return timeouts_in_a_row_ < 2; }
  bool leaves_skew() const { return alignment_ && alignment_->leaves_skew(); }
  std::size_t reserved_bytes() const { return eviction_buffer_ ? eviction_bytes_ : 0; }

 private:
  void evict(const VariantRun& run);
  double replay_behind_gate(const VariantRun& run);
  double replay_call_by_call(const VariantRun& run);

  Rank& rank_;
  // CUDA only.
  std::optional<MappedMemory> gate_;
  int timeouts_in_a_row_ = 0;
  bool gate_has_worked_ = false;
  /// In graph mode alone.
  std::optional<Alignment> alignment_;
  Memory eviction_buffer_;
  std::size_t eviction_bytes_ = 0;
};

}  // namespace ranksweep
