#pragma once

#include <algorithm>
#include <cmath>
#include <span>

#include "core/results.hpp"

namespace ranksweep {

/// Sums up an output's values for --stats, a part at a time.
class Moments {
 public:
  void add(std::span<const double> values) {
    for (const double value : values) {
      if (!std::isfinite(value)) {
        ++not_finite_;
        continue;
      }
      ++count_;
      sum_ += value;
      squares_ += value * value;
    }
  }

  OutputStatistics of(std::span<const std::size_t> shape, std::string_view type) const {
    OutputStatistics statistics{.shape = {shape.begin(), shape.end()},
                                .dtype = std::string(type),
                                .not_finite = not_finite_};
    if (count_ == 0) return statistics;
    const double average = statistics.mean.emplace(sum_ / count_);
    statistics.stddev = std::sqrt(std::max(squares_ / count_ - average * average, 0.0));
    return statistics;
  }

 private:
  double count_ = 0;
  double sum_ = 0;
  double squares_ = 0;
  std::uint64_t not_finite_ = 0;
};

}  // namespace ranksweep
