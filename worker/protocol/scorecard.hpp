#pragma once

#include <functional>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include <ranksweep/device/mismatches.h>
#include <ranksweep/setup.hpp>

#include "collectives/control.hpp"
#include "core/metrics.hpp"

namespace ranksweep {

// How far a right result may be from the expected one.

/// How large the values of a result are. A mask such as -1e9 and a few outliers say nothing about
/// the rounding of the other values, so they count for no more than `ceiling`.
struct Scale {
  /// The root mean square, without masks.
  double typical = 0;
  double ceiling = std::numeric_limits<double>::infinity();
  /// Values of this magnitude and above are masks.
  double least_mask = std::numeric_limits<double>::infinity();
};

/// Takes only the finite values. The typical magnitude is 0 if there is none.
Scale scale_of(std::span<const double> values);

struct ErrorLimits {
  Tolerance each;
  /// For the root mean square of the errors. Roundings mostly stay far below their worst case, so
  /// this sees faults that are too small for any one element to show.
  double rms = std::numeric_limits<double>::infinity();
  /// For the fraction by which the result as a whole is too large or too small. Roundings cancel in
  /// it, so it sees still less.
  double bias = std::numeric_limits<double>::infinity();
  Scale scale = {};
};

/// What rounding to `type` does to `count` results of a reduction over `world_size` ranks.
ErrorLimits default_limits(DataType type, int world_size, Scale scale, std::size_t count);

struct Errors {
  device::Mismatches elements;
  double rms = 0;
  double bias = 0;
};

Errors compare_values(std::span<const double> expected, std::span<const double> got,
                      const ErrorLimits& limits);
bool is_within(const Errors& found, const ErrorLimits& limits);

/// With fewer values than this, chance decides how large they are.
constexpr std::size_t enough_for_a_scale = 64;

/// Collects the errors of a variant's numbered results over all comparisons.
class Scorecard {
 public:
  /// The const methods are collective.
  explicit Scorecard(const Control& control) : control_(control) {}

  /// Compares a result with its expected values and records the errors. It overwrites `got`.
  Errors compare(std::size_t result, std::span<const double> expected, std::span<double> got,
                 const ErrorLimits& limits, bool are_from_user);
  void add(std::size_t result, const device::Mismatches& found);
  /// Records a count of wrong elements, unless one has been recorded before.
  void note_wrong(std::uint64_t elements);

  std::uint64_t wrong_elements() const;
  /// `max_error` and `rms_error`, each of the result where it is largest.
  Metrics errors() const;
  /// Why zeros, or values that are 10% off, would have passed too; empty if they would not.
  std::string why_inconclusive(
      const std::function<std::string(std::size_t result)>& describe) const;

 private:
  /// What a tolerance lets through, where values other than zeros are expected.
  enum class Sharpness { untested, passes_zeros, passes_a_tenth_off, sharp };

  struct Findings {
    device::Mismatches errors;
    Sharpness sharpness = Sharpness::untested;
  };

  Findings& findings_of(std::size_t result);
  /// The findings, padded to the same number on each rank.
  std::vector<Findings> aligned_findings() const;

  const Control& control_;
  std::vector<Findings> findings_;
  std::uint64_t wrong_elements_ = 0;
};

inline constexpr const char* poison_explained =
    "it was never written, or comes from memory that was not ready yet or no longer valid";

/// "3 wrong elements; the first is at index ...", where `index` is that of `found.first_index`.
std::string describe_mismatches(const device::Mismatches& found, const std::string& index,
                                bool is_poison);
/// Describes errors that are each within the limits, and too large together.
std::string describe_drift(const Errors& found, const ErrorLimits& limits);

}  // namespace ranksweep
