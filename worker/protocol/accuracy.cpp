#include "worker/protocol/accuracy.hpp"

#include <algorithm>
#include <cmath>

namespace ranksweep {
namespace {

/// The distance between the type's smallest numbers. GPUs may flush those of bf16 and fp32 to 0.
double smallest_step(DataType type) {
  switch (type) {
    case DataType::fp8e4m3: return 0x1p-9;
    case DataType::fp8e5m2: return 0x1p-16;
    case DataType::fp16: return 0x1p-24;
    case DataType::fp64: return 0x1p-1022;
    default: return 0x1p-126;
  }
}

}  // namespace

double root_mean_square(std::span<const double> values) {
  double squares = 0;
  double count = 0;
  for (const double value : values) {
    if (!std::isfinite(value)) continue;
    squares += value * value;
    ++count;
  }
  return count > 0 ? std::sqrt(squares / count) : 0;
}

ErrorLimits default_limits(DataType type, int world_size, double scale, std::size_t count) {
  if (!is_floating(type)) return {};
  // Zeros have no scale of their own, and are most likely what is left of the seeded data.
  if (scale == 0) scale = 1;
  // Approximate instructions and long sums cost wide types more than a few roundings.
  const double least = type == DataType::fp64 ? 1e-12 : 1e-5;
  const double ranks = std::sqrt(world_size);
  const double underflow = smallest_step(type) * ranks;
  const double each = std::max(least, 2 * epsilon(type) * ranks);

  // One rounding has a root mean square of 0.21 epsilon, and a sum that rounds after each rank
  // 0.15 epsilon * sqrt(ranks). This leaves room for such a sum and a dozen other roundings.
  const double typical = std::max(2 * least, epsilon(type) * std::hypot(0.9, 0.25 * ranks));
  const double chance = 1 + 6 / std::sqrt(static_cast<double>(count));
  return {{each * scale + underflow, each}, typical * chance * scale + underflow / 2};
}

device::Mismatches compare_values(std::span<const double> expected, std::span<const double> got,
                                  Tolerance tolerance) {
  device::Mismatches found;
  {
    device::Comparer compare(&found);
    for (std::size_t i = 0; i < got.size(); ++i) {
      compare(i, expected[i], got[i],
              tolerance.absolute + tolerance.relative * std::abs(expected[i]));
    }
  }
  return found;
}

double rms_error_of(const device::Mismatches& found) {
  return std::sqrt(found.error_squares / std::max(1.0, static_cast<double>(found.compared)));
}

bool is_within(const device::Mismatches& found, const ErrorLimits& limits) {
  return found.count == 0 && rms_error_of(found) <= limits.rms;
}

}  // namespace ranksweep
