#include "analysis/compare/change.hpp"

#include <algorithm>
#include <cmath>

#include <boost/math/special_functions/digamma.hpp>
#include <boost/math/special_functions/trigamma.hpp>

namespace ranksweep {
namespace {

std::vector<double> logs_relative_to(double base, std::span<const double> values) {
  std::vector<double> logs;
  for (const double value : values) logs.push_back(std::log(value) - std::log(base));
  return logs;
}

/// Fewer rows say too little of how much their noise differs.
constexpr std::size_t fewest_to_share = 10;
/// Rows that agree on their noise may only have shared their launches' luck, and a few far noisier
/// rows hide among many. So however well they agree, they count as no more than this.
constexpr double most_borrowed = 4;

struct Noise {
  double variance;
  double degrees_of_freedom;
};

/// The empirical-Bayes prior of a moderated t-test: a scaled inverse chi-square distribution,
/// fitted to the mean and variance of the rows' log variances. The more those differ beyond what
/// chance explains, the fewer degrees of freedom it has.
Noise common_noise(const std::vector<Noise>& rows) {
  using boost::math::trigamma;
  const auto log_bias = [](double degrees) {
    return boost::math::digamma(degrees / 2) - std::log(degrees / 2);
  };
  std::vector<double> logs;
  std::vector<double> by_chance;
  for (const Noise& row : rows) {
    logs.push_back(std::log(row.variance) - log_bias(row.degrees_of_freedom));
    by_chance.push_back(trigamma(row.degrees_of_freedom / 2));
  }
  const double beyond_chance = variance(logs) - mean(by_chance);
  double degrees = most_borrowed;
  while (trigamma(degrees / 2) < beyond_chance) degrees *= 0.95;
  return {std::exp(mean(logs) + log_bias(degrees)), degrees};
}

}  // namespace

WelchTest::WelchTest(std::span<const double> before, std::span<const double> after)
    : log_ratio_(mean(logs_relative_to(before[0], after)) -
                 mean(logs_relative_to(before[0], before))),
      before_{variance(logs_relative_to(before[0], before)), static_cast<double>(before.size())},
      after_{variance(logs_relative_to(after[0], after)), static_cast<double>(after.size())} {}

WelchTest WelchTest::of_pairs(std::span<const double> before, std::span<const double> after) {
  std::vector<double> ratios(before.size());
  std::ranges::transform(after, before, ratios.begin(), std::divides<>());
  return {std::vector(before.size(), 1.0), ratios};
}

void WelchTest::share_noise(std::span<WelchTest> tests) {
  std::vector<Noise> rows;
  for (const WelchTest& test : tests) {
    const auto squares = [](const Side& side) { return side.variance * (side.count - 1); };
    const double degrees = test.before_.count + test.after_.count - 2;
    const double pooled = (squares(test.before_) + squares(test.after_)) / degrees;
    if (pooled > 0) rows.push_back({pooled, degrees});
  }
  if (rows.size() < fewest_to_share) return;
  const Noise common = common_noise(rows);
  for (WelchTest& test : tests) {
    test.borrowed_ = common.degrees_of_freedom / 2;
    for (Side* side : {&test.before_, &test.after_}) {
      const double weight = test.borrowed_ / (test.borrowed_ + side->count - 1);
      // Quiet rows never vouch for a noisy one.
      side->variance = std::max(side->variance, std::lerp(side->variance, common.variance, weight));
    }
  }
}

double WelchTest::standard_error() const {
  return std::sqrt(before_.squared_error() + after_.squared_error());
}

double WelchTest::degrees_of_freedom() const {
  const double share = before_.squared_error() / (before_.squared_error() + after_.squared_error());
  return 1 / (share * share / (before_.count - 1 + borrowed_) +
              (1 - share) * (1 - share) / (after_.count - 1 + borrowed_));
}

double WelchTest::p_value() const {
  if (standard_error() == 0) return log_ratio_ == 0 ? 1 : 0;
  return student_t_two_sided(degrees_of_freedom(), log_ratio_ / standard_error());
}

Interval WelchTest::interval() const {
  const double error = standard_error();
  const double reach = error == 0 ? 0 : student_t_quantile(degrees_of_freedom(), 0.975) * error;
  return {100 * std::expm1(log_ratio_ - reach), 100 * std::expm1(log_ratio_ + reach)};
}

WelchTest WelchTest::with_launches(int launches) const {
  WelchTest test = *this;
  test.before_.count = test.after_.count = launches;
  return test;
}

std::vector<double> p_values_of(std::span<const WelchTest> tests) {
  std::vector<double> p_values(tests.size());
  std::ranges::transform(tests, p_values.begin(), &WelchTest::p_value);
  return p_values;
}

bool have_logarithms(std::span<const double> values) {
  return std::all_of(values.begin(), values.end(),
                     [](double value) { return value > 0 && std::isfinite(value); });
}

std::vector<bool> holm_significant(const std::vector<double>& p_values, double alpha) {
  std::vector<double> rising = p_values;
  std::sort(rising.begin(), rising.end());
  double largest_passed = -1;
  for (std::size_t i = 0; i < rising.size(); ++i) {
    if (rising[i] > alpha / static_cast<double>(rising.size() - i)) break;
    largest_passed = rising[i];
  }
  std::vector<bool> significant;
  significant.reserve(p_values.size());
  for (const double p_value : p_values) significant.push_back(p_value <= largest_passed);
  return significant;
}

}  // namespace ranksweep
