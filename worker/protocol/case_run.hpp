#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "worker/messages/journal.hpp"
#include "worker/protocol/recorded_run.hpp"
#include "worker/protocol/sampling.hpp"
#include "worker/protocol/timer.hpp"

namespace ranksweep {

// The one place that chooses among the kinds of run and of timer.

NcclSettings nccl_settings_for(const Method& method);
/// Collective.
std::unique_ptr<Timer> make_timer(Rank& rank);
std::unique_ptr<VariantRun> make_run(Rank& rank, const RegisteredVariant& variant,
                                     const VariantSpec& spec);

/// Takes the variants of one case through the protocol. Every rank takes the same path: what one
/// rank alone has seen goes through a vote before anything depends on it.
class CaseRun {
 public:
  CaseRun(Rank& rank, Timer& timer, const CaseSpec& spec);

  /// The rows, on rank 0. If this throws, the ranks are out of step and the process must end.
  std::vector<RowReport> run();

 private:
  void set_up();
  void allocate();
  void enroll_memory();
  const VariantRun* original_of(const VariantRun& run);
  void sample();
  void sample_round(const std::vector<VariantRun*>& variants, TurnOrder& order,
                    std::vector<double>& times);
  void describe_samples(const std::vector<VariantRun*>& variants, const SampleTable& combined,
                        const SampleTable& local);
  void inspect();
  void tear_down();
  std::vector<RowReport> gather_reports();

  template <typename Kind = VariantRun>
  std::vector<Kind*> alive() {
    std::vector<Kind*> found;
    for (const auto& run : runs_) {
      if (auto* kind = dynamic_cast<Kind*>(run.get()); kind && kind->is_alive())
        found.push_back(kind);
    }
    return found;
  }

  Rank& rank_;
  Timer& timer_;
  const CaseSpec& spec_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::size_t used_bytes_before_;
  Layout layout_;
  std::vector<std::unique_ptr<VariantRun>> runs_;
};

}  // namespace ranksweep
