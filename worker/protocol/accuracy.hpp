#pragma once

#include <limits>
#include <span>

#include <ranksweep/device/mismatches.h>
#include <ranksweep/setup.hpp>

// How far a right result may be from the expected one.
namespace ranksweep {

struct ErrorLimits {
  Tolerance each;
  /// For the root mean square of the errors. Roundings mostly stay far below their worst case, so
  /// this sees faults that are too small for any one element to show.
  double rms = std::numeric_limits<double>::infinity();
};

/// Takes only the finite values, and is 0 if there is none.
double root_mean_square(std::span<const double> values);

/// What rounding to `type` does to `count` results of a reduction over `world_size` ranks, whose
/// root mean square is `scale`.
ErrorLimits default_limits(DataType type, int world_size, double scale, std::size_t count);

device::Mismatches compare_values(std::span<const double> expected, std::span<const double> got,
                                  Tolerance tolerance);
double rms_error_of(const device::Mismatches& found);
bool is_within(const device::Mismatches& found, const ErrorLimits& limits);

}  // namespace ranksweep
