#pragma once

#include <algorithm>
#include <vector>

#include "analysis/compare/comparison.hpp"
#include "core/axes.hpp"
#include "core/results.hpp"

namespace ranksweep {

/// A change with a value for each launch of each side, before it has a verdict.
struct MetricSamples {
  /// Its index among the changes.
  std::size_t index;
  std::vector<double> before;
  std::vector<double> after;
  bool is_paired = false;

  std::size_t launches() const { return std::min(before.size(), after.size()); }
};

/// `same`, `better` or `worse`, whatever the noise.
Verdict by_threshold(const Change& change, const Criteria& criteria);

/// Gives these changes their verdicts. They are judged together, because each further test is a
/// further chance of a false alarm.
void judge(std::vector<Change>& changes, const std::vector<MetricSamples>& all_samples,
           const Criteria& criteria);

/// Gives each row its `unpaired_speedup` over the first that differs from it only in `axes`, whose
/// values each had launches of their own.
void compare_across_launches(std::vector<Row>& rows, const std::vector<SweptAxis>& axes);

}  // namespace ranksweep
