#include "core/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include <boost/math/distributions/binomial.hpp>
#include <boost/math/distributions/students_t.hpp>

namespace ranksweep {
namespace {

/// Without promotion to long double, which nothing here needs and which doubles the build time.
using MathPolicy = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
using StudentsT = boost::math::students_t_distribution<double, MathPolicy>;

/// The most values that may lie below a 95% interval of the median, plus one. 0: no interval.
std::size_t median_interval_rank(std::size_t count) {
  const auto n = static_cast<double>(count);
  const boost::math::binomial_distribution<double, MathPolicy> below_median(n, 0.5);
  // The normal approximation lands within two of the answer, on its low side.
  auto rank = static_cast<std::size_t>(std::max(0.0, n / 2 - std::sqrt(n) - 1));
  while (boost::math::cdf(below_median, static_cast<double>(rank)) <= 0.025) ++rank;
  return rank;
}

}  // namespace

double quantile_of_sorted(std::span<const double> sorted, double fraction) {
  const double position = fraction * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  const std::size_t above = std::min(below + 1, sorted.size() - 1);
  return std::lerp(sorted[below], sorted[above], position - static_cast<double>(below));
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return quantile_of_sorted(values, 0.5);
}

double mean(std::span<const double> values) {
  // Summing differences from the first value keeps the mean of equal values exact.
  double sum = 0;
  for (const double value : values) sum += value - values.front();
  return values.front() + sum / static_cast<double>(values.size());
}

double variance(std::span<const double> values) {
  if (values.size() < 2) return 0;
  const double centre = mean(values);
  double sum = 0;
  for (const double value : values) sum += (value - centre) * (value - centre);
  return sum / static_cast<double>(values.size() - 1);
}

double student_t_quantile(double degrees_of_freedom, double probability) {
  return boost::math::quantile(StudentsT(degrees_of_freedom), probability);
}

double student_t_two_sided(double degrees_of_freedom, double t) {
  return 2 * boost::math::cdf(StudentsT(degrees_of_freedom), -std::abs(t));
}

double Estimate::relative_error() const {
  if (!interval) return std::numeric_limits<double>::infinity();
  return interval->high == interval->low ? 0 : (interval->high - interval->low) / 2 / value;
}

Estimate estimate_median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  Estimate estimate{quantile_of_sorted(values, 0.5)};
  if (const std::size_t rank = median_interval_rank(values.size()); rank > 0) {
    estimate.interval = Interval{values[rank - 1], values[values.size() - rank]};
  }
  return estimate;
}

Estimate estimate_paired_ratio(std::span<const double> numerators,
                               std::span<const double> denominators) {
  std::vector<double> ratios(numerators.size());
  std::transform(numerators.begin(), numerators.end(), denominators.begin(), ratios.begin(),
                 std::divides<>());
  return estimate_median(std::move(ratios));
}

Estimate estimate_geometric_mean(std::span<const double> values, double confidence) {
  std::vector<double> logs;
  logs.reserve(values.size());
  for (const double value : values) logs.push_back(std::log(value));
  const double centre = mean(logs);
  Estimate estimate{std::exp(centre)};
  if (const auto n = static_cast<double>(logs.size()); n > 1) {
    const double reach =
        student_t_quantile(n - 1, (1 + confidence) / 2) * std::sqrt(variance(logs) / n);
    estimate.interval = Interval{std::exp(centre - reach), std::exp(centre + reach)};
  }
  return estimate;
}

}  // namespace ranksweep
