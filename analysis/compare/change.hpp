#pragma once

#include <span>
#include <vector>

#include "core/statistics.hpp"

namespace ranksweep {

/// What two sets of launches say about a change. It works on logarithms, because noise grows with
/// the value: all values must be positive, and each side needs two.
class WelchTest {
 public:
  WelchTest(std::span<const double> before, std::span<const double> after);
  /// For sides that shared each launch, so that the variation between launches cancels: Student's
  /// test on the ratios.
  static WelchTest of_pairs(std::span<const double> before, std::span<const double> after);

  /// Lets each test draw on what all of them say about the noise between launches. Three launches
  /// say so little of their own noise that even a doubled time is hard to prove among many rows.
  static void share_noise(std::span<WelchTest> tests);

  double p_value() const;
  /// 95%, in percent of `before`.
  Interval interval() const;
  /// The same change and spread, had each side had this many launches.
  WelchTest with_launches(int launches) const;

 private:
  struct Side {
    double variance;
    double count;
    double squared_error() const { return variance / count; }
  };

  double standard_error() const;
  double degrees_of_freedom() const;

  double log_ratio_;
  Side before_;
  Side after_;
  /// The degrees of freedom that each side has from the other tests.
  double borrowed_ = 0;
};

std::vector<double> p_values_of(std::span<const WelchTest> tests);

/// Whether all are positive and finite.
bool have_logarithms(std::span<const double> values);

/// Holm's step-down rule: which tests are significant, if the chance of any false alarm among all
/// of them is to stay below `alpha`.
std::vector<bool> holm_significant(const std::vector<double>& p_values, double alpha);

}  // namespace ranksweep
