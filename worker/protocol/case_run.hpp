#pragma once

#include <chrono>
#include <deque>
#include <vector>

#include "worker/messages/journal.hpp"
#include "worker/protocol/sampling.hpp"
#include "worker/protocol/timer.hpp"

namespace ranksweep {

/// Takes the variants of one case through the protocol. Every rank takes the same path: what one
/// rank alone has seen goes through a vote before anything depends on it.
class CaseRun {
 public:
  CaseRun(Rank& rank, Timer& timer, const CaseSpec& spec);

  /// The rows, on rank 0. If this throws, the ranks are out of step and the process must end.
  std::vector<IndexedRow> run();

 private:
  void set_up();
  void allocate();
  void enroll_memory();
  std::vector<VariantRun*> connect();
  void disconnect(const std::vector<VariantRun*>& connected);
  void warm_up(VariantRun& run);
  void calibrate(VariantRun& run);
  void sample();
  void sample_round(const std::vector<VariantRun*>& variants, std::size_t round,
                    std::vector<double>& times);
  void describe_samples(const std::vector<VariantRun*>& variants, const SampleTable& slowest,
                        const SampleTable& own);
  void inspect();
  std::vector<IndexedRow> gather_rows();

  std::vector<VariantRun*> alive();

  Rank& rank_;
  Timer& timer_;
  const CaseSpec& spec_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::size_t used_bytes_before_;
  Layout layout_;
  std::deque<VariantRun> runs_;
};

}  // namespace ranksweep
