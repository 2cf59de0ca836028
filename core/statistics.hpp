#pragma once

#include <optional>
#include <span>
#include <vector>

namespace ranksweep {

// All of these need at least one value.

/// Interpolates between the two nearest of the sorted values.
double quantile_of_sorted(std::span<const double> sorted, double fraction);
double median(std::vector<double> values);
double mean(std::span<const double> values);
/// With n - 1 in the denominator; 0 for one value.
double variance(std::span<const double> values);

/// The value that Student's t stays below with `probability`.
double student_t_quantile(double degrees_of_freedom, double probability);
/// The chance that Student's t lies further from 0 than `t`.
double student_t_two_sided(double degrees_of_freedom, double t);

struct Interval {
  double low;
  double high;
};

struct Estimate {
  double value;
  /// 95% unless another level was asked for. Absent when there are too few values for one.
  std::optional<Interval> interval;

  /// Half the interval's width as a fraction of the value; infinite without an interval.
  double relative_error() const;
};

/// The interval is a pair of order statistics, so it assumes no distribution. It takes 6 values.
Estimate estimate_median(std::vector<double> values);
/// The median of numerators[i] / denominators[i].
Estimate estimate_paired_ratio(std::span<const double> numerators,
                               std::span<const double> denominators);
/// Student's interval on the logarithms.
Estimate estimate_geometric_mean(std::span<const double> values, double confidence = 0.95);

}  // namespace ranksweep
