#pragma once

#include <optional>

#include "worker/protocol/variant_run.hpp"

namespace ranksweep {

/// Times replays. All but `can_evict` and `is_gated` are collective.
class Timer {
 public:
  explicit Timer(Rank& rank);

  /// This rank's microseconds for one replay, or infinity if the sample is void.
  double time_replay(VariantRun& run);
  /// Brings the buffers, the cache and the ranks to where a timed replay starts.
  void prepare(VariantRun& run);
  /// A replay as the mode runs it, to its end.
  double replay(const VariantRun& run);

  bool can_evict() const { return !gate_ || eviction_buffer_ != nullptr; }
  /// False once the gate has failed: launch delay is in the samples from then on.
  bool is_gated() const { return !gate_failed_; }
  std::size_t reserved_bytes() const { return eviction_buffer_ ? eviction_bytes_ : 0; }

 private:
  void evict(const VariantRun& run);
  double replay_behind_gate(const VariantRun& run);
  double replay_call_by_call(const VariantRun& run);

  Rank& rank_;
  // CUDA only.
  std::optional<MappedMemory> gate_;
  bool gate_failed_ = false;
  Memory alignment_buffer_;
  Enqueue align_ranks_;
  Memory eviction_buffer_;
  std::size_t eviction_bytes_ = 0;
};

}  // namespace ranksweep
