#include "analysis/compare/change.hpp"

#include <algorithm>
#include <cmath>

namespace ranksweep {
namespace {

std::vector<double> logs_relative_to(double base, std::span<const double> values) {
  std::vector<double> logs;
  for (const double value : values) logs.push_back(std::log(value) - std::log(base));
  return logs;
}

}  // namespace

WelchTest::WelchTest(std::span<const double> before, std::span<const double> after)
    : log_ratio_(std::log(geometric_mean(after)) - std::log(geometric_mean(before))),
      before_{variance(logs_relative_to(before[0], before)), static_cast<double>(before.size())},
      after_{variance(logs_relative_to(after[0], after)), static_cast<double>(after.size())} {}

double WelchTest::standard_error() const {
  return std::sqrt(before_.squared_error() + after_.squared_error());
}

double WelchTest::degrees_of_freedom() const {
  const double share = before_.squared_error() / (before_.squared_error() + after_.squared_error());
  return 1 / (share * share / (before_.count - 1) + (1 - share) * (1 - share) / (after_.count - 1));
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

bool have_logarithms(std::span<const double> values) {
  return std::all_of(values.begin(), values.end(),
                     [](double value) { return value > 0 && std::isfinite(value); });
}

double geometric_mean(std::span<const double> values) {
  return values[0] * std::exp(mean(logs_relative_to(values[0], values)));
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
