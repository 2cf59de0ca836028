#include "analysis/compare/comparison.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/compare/change.hpp"
#include "analysis/compare/verdicts.hpp"
#include "analysis/report/display.hpp"
#include "analysis/report/groups.hpp"
#include "core/errors.hpp"

namespace ranksweep {
namespace {

/// One side of a comparison. `row` is null where that side lacks it.
struct Measured {
  const Results& results;
  const Row* row;

  bool ran() const { return row != nullptr && row->status == Status::ok && !is_bad(); }
  bool is_bad() const {
    return row != nullptr && (is_broken(row->status) || row->check == Check::failed);
  }
  bool has_mean_only() const {
    return ran() && row->latency_us.contains("mean") && !row->latency_us.contains("median");
  }

  /// "skipped: needs peer access"
  std::string fate() const {
    if (row->status == Status::planned) return "not run";
    if (row->status == Status::ok) return is_bad() ? "its check failed" : "it has no figures";
    return fmt::format("{}{}{}", name_of(row->status), row->message.empty() ? "" : ": ",
                       row->message);
  }

  /// One figure for each launch; none where the row lacks the metric.
  std::vector<double> launches(ComparedMetric metric, bool use_means) const {
    if (!ran()) return {};
    const auto whole =
        metric != ComparedMetric::latency_us            ? figure_of(row->metrics, name_of(metric))
        : use_means && row->latency_us.contains("mean") ? figure_of(row->latency_us, "mean")
                                                        : figure_of(row->latency_us, "median");
    const auto basis = shown_latency(results, *row);
    if (!whole) return {};
    if (metric == ComparedMetric::peak_memory_bytes || row->launches.size() < 2 || !basis)
      return {*whole};

    std::vector<double> figures;
    for (const LaunchSamples& launch : row->launches) {
      const double time = use_means ? mean(launch.samples_us) : median(launch.samples_us);
      const double rate = time > 0 ? *whole * *basis / time : 0;
      figures.push_back(metric == ComparedMetric::latency_us ? time : rate);
    }
    return figures;
  }
};

/// The figure that the test is about, so that a verdict never contradicts the change beside it.
std::optional<double> typical(const std::vector<double>& launches) {
  if (launches.empty()) return std::nullopt;
  return have_logarithms(launches) ? geometric_mean(launches) : mean(launches);
}

class Matcher {
 public:
  explicit Matcher(Comparison& comparison) : changes_(comparison.changes) {}

  void add(const Measured& before, const Measured& after) {
    const Row* row = after.row != nullptr ? after.row : before.row;
    if (before.ran() && after.ran() && add_trials(before, after)) return;

    Change change{row};
    for (const ComparedMetric metric : all_metrics) {
      if (change.before || change.after) break;
      change.before = typical(before.launches(metric, before.has_mean_only()));
      change.after = typical(after.launches(metric, after.has_mean_only()));
      if (change.before || change.after) change.metric = metric;
    }
    const bool was_due = before.row != nullptr && before.row->status != Status::skipped;
    if (after.is_bad()) {
      change.verdict = Verdict::broken;
      change.message = after.fate();
    } else if (before.ran() && after.ran()) {
      change.verdict = Verdict::missing;
      change.message = "the two sides have no figure in common";
    } else if (after.ran()) {
      change.verdict = Verdict::added;
      if (before.row != nullptr) change.message = "before, " + before.fate();
    } else if (was_due || row->status == Status::planned) {
      change.verdict = Verdict::missing;
      if (after.row != nullptr) change.message = after.fate();
    } else {
      ++remarks["Left out, because neither side runs them"];
      return;
    }
    changes_.push_back(std::move(change));
  }

  std::vector<Trial> trials;
  /// With the number of rows that each is about.
  Groups<std::size_t> remarks;

 private:
  /// Returns whether the sides have any metric in common.
  bool add_trials(const Measured& before, const Measured& after) {
    const bool use_means = before.has_mean_only() || after.has_mean_only();
    if (before.has_mean_only() != after.has_mean_only()) {
      ++remarks["Compared by their means, because one side has no median"];
    }
    const std::size_t earlier = trials.size();
    for (const ComparedMetric metric : all_metrics) {
      Trial trial{changes_.size(), before.launches(metric, use_means),
                  after.launches(metric, use_means)};
      if (trial.before.empty() != trial.after.empty()) {
        ++remarks[fmt::format("Not compared in {}, which only the {} side has", name_of(metric),
                              trial.before.empty() ? "after" : "before")];
      }
      if (trial.before.empty() || trial.after.empty()) continue;
      changes_.push_back({.row = after.row,
                          .metric = metric,
                          .before = typical(trial.before),
                          .after = typical(trial.after)});
      trials.push_back(std::move(trial));
    }
    return trials.size() > earlier;
  }

  std::vector<Change>& changes_;
};

}  // namespace

std::optional<double> Change::delta() const {
  return before && after ? std::optional(*after - *before) : std::nullopt;
}

std::optional<double> Change::pct_change() const {
  if (!before || !after) return std::nullopt;
  if (*after == *before) return 0;
  const double pct = 100 * (*after - *before) / *before;
  return std::isfinite(pct) ? std::optional(pct) : std::nullopt;
}

bool Comparison::fails(Verdict verdict) const {
  return verdict == Verdict::worse || verdict == Verdict::missing || verdict == Verdict::broken ||
         (verdict == Verdict::inconclusive && criteria.strict);
}

bool Comparison::passed() const {
  return std::none_of(changes.begin(), changes.end(),
                      [&](const Change& change) { return fails(change.verdict); });
}

std::optional<double> Comparison::geometric_mean_change(ComparedMetric metric) const {
  std::vector<double> logs;
  for (const Change& change : changes) {
    if (change.metric == metric && change.before > 0 && change.after > 0) {
      logs.push_back(std::log(*change.after) - std::log(*change.before));
    }
  }
  return logs.empty() ? std::nullopt : std::optional(100 * std::expm1(mean(logs)));
}

Comparison compare(const Results& before, const Results& after, const Criteria& criteria) {
  Groups<std::pair<const Row*, const Row*>> pairs;
  for (const Row& row : before.rows) pairs[row_identity(row)].first = &row;
  for (const Row& row : after.rows) pairs[row_identity(row)].second = &row;

  Comparison comparison{criteria, differences_between(before, after)};
  Matcher matcher(comparison);
  for (const auto& entry : pairs) {
    matcher.add({before, entry.second.first}, {after, entry.second.second});
  }
  if (comparison.changes.empty()) throw Error("there is nothing to compare: every row is skipped");
  judge(comparison.changes, matcher.trials, criteria);

  if (!before.complete) comparison.notes.emplace_back("The before side is incomplete.");
  if (!after.complete) comparison.notes.emplace_back("The after side is incomplete.");
  if (pairs.size() == before.rows.size() + after.rows.size()) {
    comparison.notes.emplace_back(
        "No row is on both sides: rows match by benchmark, variant, back end, world size and "
        "parameters.");
  }
  for (const auto& [remark, count] : matcher.remarks) {
    comparison.notes.push_back(fmt::format("{}: {}.", remark, count_of(count, "row")));
  }
  return comparison;
}

}  // namespace ranksweep
