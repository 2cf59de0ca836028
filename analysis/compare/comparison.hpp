#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/results.hpp"
#include "core/statistics.hpp"

namespace ranksweep {

enum class Verdict { worse, better, same, inconclusive, missing, added, broken };
enum class ComparedMetric { latency_us, tokens_per_s, peak_memory_bytes };

inline constexpr std::array<ComparedMetric, 3> all_metrics{
    ComparedMetric::latency_us, ComparedMetric::tokens_per_s, ComparedMetric::peak_memory_bytes};

template <>
struct Names<Verdict> {
  static constexpr auto what = "verdict";
  static constexpr auto all =
      name_list("worse", "better", "same", "inconclusive", "missing", "added", "broken");
};

template <>
struct Names<ComparedMetric> {
  static constexpr auto what = "metric";
  static constexpr auto all = name_list("latency_us", "tokens_per_s", "peak_memory_bytes");
};

struct Criteria {
  double threshold_pct = 5;
  /// Judge by the threshold alone.
  bool no_stats = false;
  /// An inconclusive row fails the comparison too.
  bool strict = false;
};

/// One metric of one row, before and after.
struct Change {
  /// The row of either side, for its identity.
  const Row* row;
  ComparedMetric metric = ComparedMetric::latency_us;
  Verdict verdict = Verdict::inconclusive;
  std::optional<double> before;
  std::optional<double> after;
  /// 95%, in percent.
  std::optional<Interval> interval;
  /// For each side, to settle an inconclusive change.
  std::optional<int> launches_needed;
  /// The reason for a verdict that the figures do not explain.
  std::string message;

  std::optional<double> delta() const;
  std::optional<double> pct_change() const;
};

struct Difference {
  std::string name;
  /// Empty where that side does not have it.
  std::string before;
  std::string after;
};

/// Refers to the rows that were compared, which must outlive it.
struct Comparison {
  Criteria criteria;
  std::vector<Difference> differences;
  std::vector<std::string> notes;
  std::vector<Change> changes;

  bool fails(Verdict verdict) const;
  bool passed() const;
  /// Over the rows that have the metric on both sides, in percent.
  std::optional<double> geometric_mean_change(ComparedMetric metric) const;
};

/// Throws when neither side has a row that was meant to run.
Comparison compare(const Results& before, const Results& after, const Criteria& criteria);

/// In hardware, versions, settings and variables.
std::vector<Difference> differences_between(const Results& before, const Results& after);

}  // namespace ranksweep
