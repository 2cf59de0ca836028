#pragma once

#include <cstddef>
#include <vector>

// Tells the healthy rate and its noise from rates of which most may be slow.
namespace ranksweep {

struct LogRate {
  /// The natural logarithm of a rate or a ratio.
  double value;
  /// Equal for the repeats of a test on the same GPUs.
  std::size_t lane;
  /// Equal for runs on the same hosts.
  std::size_t place;
  /// A known fault slows it.
  bool is_spoiled;
};

struct UpperMode {
  /// The median of the fastest group of values.
  double level = 0;
  /// The standard deviation of a healthy value.
  double noise = 0;
};

/// Values that lie at least `gap` apart, and further than their spread, are in different groups.
/// `usual_noise` is that of a like test with more runs. It holds unless these values refute it.
UpperMode upper_mode(std::vector<LogRate> rates, double gap, double usual_noise);

}  // namespace ranksweep
