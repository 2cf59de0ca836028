#pragma once

#include <map>

#include "worker/protocol/recorded_run.hpp"
#include "worker/protocol/scorecard.hpp"

namespace ranksweep {

/// Compares a variant's results with the checks that it declared. All methods are collective.
class Inspector {
 public:
  explicit Inspector(RecordedRun& run);

  /// This rank's first error. Every check runs regardless, since some are collective.
  Ballot inspect(int round, std::size_t slot);
  /// By buffer; a check kernel counts as its `mismatches`.
  const Scorecard& scorecard() const { return scorecard_; }
  /// Why a kernel that writes zeros would have passed too; empty if it would not. It overwrites the
  /// results of the last inspection, which `round` and `slot` name.
  std::string why_inconclusive(int round, std::size_t slot);

 private:
  Ballot compare(const Expectation& expectation, int round, std::size_t slot);
  ErrorLimits limits_for(const Expectation& expectation, std::span<const double> expected);
  device::Mismatches run_kernels(const KernelCheck& check, int round, std::size_t slot,
                                 device::Mismatches start = {});
  Ballot judge_kernels(const KernelCheck& check, int round, std::size_t slot);
  Ballot compare_with_first_rank(const IdenticalBuffer& identical, int round, std::size_t slot);
  Ballot find_unwritten(Buffer buffer, int round, std::size_t slot);
  Ballot judge(std::optional<Buffer> buffer, const device::Mismatches& found, int round,
               std::size_t slot);
  bool kernels_accept_zeros(int round, std::size_t slot);

  RecordedRun& run_;
  const Control& control_;
  const Declarations& declarations_;
  Scorecard scorecard_;
  std::map<const Expectation*, double> scales_of_few_;
  bool identical_has_peers_ = false;
  bool identical_has_content_ = false;
};

}  // namespace ranksweep
