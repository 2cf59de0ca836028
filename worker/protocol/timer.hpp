#pragma once

#include "worker/protocol/variant_run.hpp"

namespace ranksweep {

/// Warms variants up and times their replays. This class times eager and sync mode, and graph
/// mode on host. Methods that are not const are collective.
class Timer {
 public:
  explicit Timer(Rank& rank);
  virtual ~Timer() = default;

  virtual void begin_case() {}
  /// Makes the first calls, chooses the batch, and in graph mode captures it. A duplicate of the
  /// variant `original` takes that one's batch, so that the two can be compared.
  virtual void warm_up(VariantRun& run, const VariantRun* original);
  /// Takes a sample: this rank's microseconds for one replay, or infinity if it must be discarded.
  virtual double time_replay(VariantRun& run);
  /// Brings the buffers, the cache and the ranks to where a timed replay starts.
  void prepare(VariantRun& run);
  /// Runs one replay to its end, with no preparation, and returns its microseconds.
  virtual double replay(const VariantRun& run);
  /// Frees what it shares with other ranks, which a destructor must not wait for.
  virtual void release() {}

  bool can_evict() const { return !rank_.placement().gpu || eviction_buffer_ != nullptr; }
  std::size_t reserved_bytes() const { return eviction_buffer_ ? eviction_bytes_ : 0; }
  /// Whether samples include the host's delay in launching a graph.
  virtual bool includes_launch_delay() const { return false; }
  /// Whether ranks start a replay some microseconds apart.
  virtual bool leaves_skew() const { return false; }

 protected:
  Rank& rank_;

 private:
  void calibrate(VariantRun& run, const VariantRun* original);
  void capture(VariantRun& run, bool may_grow);
  double sum_of_calls(const VariantRun& run);
  void evict(const VariantRun& run);

  Memory eviction_buffer_;
  std::size_t eviction_bytes_ = 0;
};

inline double seconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// Times a CUDA graph without the host's delays. A sample is queued behind two kernels. The gate
/// waits until the host has queued everything. The alignment then holds each GPU until the last one
/// is ready, so that groups contend and no sample includes a late rank's delay.
class GraphTimer final : public Timer {
 public:
  explicit GraphTimer(Rank& rank);

  /// Gives a gate that has timed out another chance, unless it has never worked.
  void begin_case() override {
    if (gate_has_worked_) timeouts_in_a_row_ = 0;
  }
  void warm_up(VariantRun& run, const VariantRun* original) override;
  double time_replay(VariantRun& run) override;
  void release() override { barrier_memory_.release(); }

  /// After two timeouts in a row, samples are taken without the gate.
  bool includes_launch_delay() const override { return timeouts_in_a_row_ >= 2; }
  /// Ranks leave an all-reduce one after another.
  bool leaves_skew() const override { return aligns_by_all_reduce_; }

 private:
  void make_gate_and_alignment();
  bool align_by_peer_barrier();
  double replay_behind_gate(const VariantRun& run);

  MappedMemory gate_{};
  int timeouts_in_a_row_ = 0;
  bool gate_has_worked_ = false;
  Arena barrier_memory_;
  bool aligns_by_all_reduce_ = false;
  Enqueue align_ = [] {};
};

}  // namespace ranksweep
