#pragma once

#include <map>

#include "worker/protocol/accuracy.hpp"
#include "worker/protocol/variant_run.hpp"

namespace ranksweep {

/// Holds a variant's results against the checks that it declared. All methods are collective.
class Inspector {
 public:
  explicit Inspector(VariantRun& run);

  /// This rank's first complaint. Every check runs regardless, since some are collective.
  Ballot inspect(int round, std::size_t slot);
  /// Over all ranks, in the first buffer that each complained of.
  std::uint64_t wrong_elements() const;

  /// `max_error` and `rms_error` so far, each of the buffer where it is largest.
  Metrics errors() const;
  /// Why a kernel that writes zeros would have passed too; empty if it would not. It overwrites the
  /// results of the last inspection, which `round` and `slot` name.
  std::string weakness(int round, std::size_t slot);

 private:
  /// What a tolerance lets through, where values other than zeros are expected.
  enum class Sharpness { untested, passes_zeros, passes_halves, sharp };

  /// What all inspections have shown of one buffer, or for a check kernel of its `mismatches`.
  struct Findings {
    device::Mismatches errors;
    Sharpness sharpness = Sharpness::untested;
  };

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

  VariantRun& run_;
  const Control& control_;
  const Declarations& declarations_;
  /// By buffer.
  std::vector<Findings> findings_;
  std::map<const Expectation*, double> scales_of_few_;
  bool identical_has_company_ = false;
  bool identical_has_content_ = false;
  std::uint64_t wrong_elements_ = 0;
};

}  // namespace ranksweep
