#pragma once

#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "analysis/report/document.hpp"
#include "core/results.hpp"
#include "core/statistics.hpp"

namespace ranksweep {

enum class Verdict { worse, better, same, inconclusive, missing, added, broken };
enum class Outcome { passed, inconclusive, failed };

template <>
struct Names<Verdict> {
  static constexpr auto what = "verdict";
  static constexpr auto all =
      name_list("worse", "better", "same", "inconclusive", "missing", "added", "broken");
};

template <>
struct Names<Outcome> {
  static constexpr auto what = "outcome";
  static constexpr auto all = name_list("passed", "inconclusive", "failed");
};

inline constexpr Metric compared_latency{"latency_us", "latency", "us", Better::lower,
                                         Shown::always};
/// The metrics that get verdicts.
inline constexpr std::array judged_metrics{&compared_latency, &metric::tokens,
                                           &metric::peak_memory};

struct Criteria {
  double threshold_pct = 5;
  /// Judge by the threshold alone.
  bool no_stats = false;
  /// An inconclusive row fails the comparison too.
  bool strict = false;
  /// The sides were sampled in turn, in the same launches.
  bool paired = false;
};

/// Rows that measure the same thing. One is null where its side lacks the row.
struct RowPair {
  const Row* before = nullptr;
  const Row* after = nullptr;

  /// A row that is there, from which to read the identity.
  const Row& either() const { return after != nullptr ? *after : *before; }
  std::array<std::pair<std::string, const Row*>, 2> sides() const {
    return {{{"before", before}, {"after", after}}};
  }
  bool is_unchecked() const;
  bool lost_its_check() const;
};

/// One metric of one row, before and after.
struct ValuePair {
  RowPair rows;
  std::optional<double> before;
  std::optional<double> after;

  std::optional<double> delta() const;
  std::optional<double> pct_change() const;
};

struct Change : ValuePair {
  /// One of `judged_metrics`.
  const Metric* metric = &compared_latency;
  Verdict verdict = Verdict::inconclusive;
  /// 95%, in percent; absent where there was no test.
  std::optional<Interval> interval;
  /// Whether the test has shown that there is a change, of whatever size.
  bool is_significant = false;
  /// How many launches of each side would settle an inconclusive change.
  std::optional<int> launches_needed;
  /// The reason for a verdict that the values do not explain.
  std::string message;
};

/// Gets no verdict: a benchmark's own metric has no known better direction, and an error is for
/// the check's tolerance to judge.
struct ShownMetric : ValuePair {
  std::string name;

  bool is_error() const { return name == metric::max_error.name || name == metric::rms_error.name; }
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
  /// What `ab` calls its sides; empty for two files.
  std::array<std::string, 2> labels;
  std::vector<std::string> notes;
  /// Why it cannot pass, whatever the verdicts are: "the sides differ in mode".
  std::vector<std::string> doubts;
  /// The rows that have an entry in `changes`.
  std::vector<RowPair> rows;
  std::vector<Change> changes;
  std::vector<ShownMetric> shown;

  Outcome outcome() const;
  /// In percent, over the rows that have the metric on both sides.
  std::optional<double> geometric_mean_change(const Metric& metric) const;
};

/// Throws when `before` has no measured row.
Comparison compare(const Results& before, const Results& after, const Criteria& criteria);

/// Lists the differences in hardware, versions, settings and variables.
std::vector<Difference> differences_between(const Results& before, const Results& after);

/// Builds the report of `compare` and `ab`. `title` names the two sides.
Document comparison_document(const Comparison& comparison, const std::string& title, Medium medium);
void write_comparison_json(std::ostream& out, const Comparison& comparison);

}  // namespace ranksweep
