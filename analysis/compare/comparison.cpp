#include "analysis/compare/comparison.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "analysis/compare/change.hpp"
#include "analysis/compare/verdicts.hpp"
#include "analysis/groups.hpp"
#include "analysis/report/display.hpp"
#include "analysis/report/notes.hpp"
#include "core/errors.hpp"
#include "core/nccl_programs.hpp"
#include "core/pairing.hpp"
#include "core/summary.hpp"

namespace ranksweep {
namespace {

/// One side of a comparison. `row` is null where that side lacks it.
struct Measured {
  const Results& results;
  const Row* row;
  bool is_baseline = false;

  bool ran() const {
    return row != nullptr && ((row->status == Status::ok && !is_bad()) || is_salvaged());
  }
  /// One bad launch of the baseline must not turn a slower row into an added one.
  bool is_salvaged() const {
    return is_baseline && row->status != Status::ok && row->status != Status::wrong &&
           row->check != Check::failed && !row->latency_us.empty();
  }
  bool is_bad() const {
    return row != nullptr && (is_broken(row->status) || row->check == Check::failed);
  }
  bool is_crashed_log() const {
    return results.settings.contains("source") && row->status == Status::failed;
  }
  bool has_mean_only() const {
    return ran() && row->latency_us.contains("mean") && !row->latency_us.contains("median");
  }

  /// "skipped: needs peer access"
  std::string status_text() const {
    if (row->status == Status::planned) return "not run";
    if (row->status == Status::ok) return is_bad() ? "its check failed" : "it has no values";
    return fmt::format("{}{}{}", name_of(row->status), row->message.empty() ? "" : ": ",
                       row->message);
  }

  /// One value for each launch; none where the row lacks the metric.
  std::vector<double> launches(const Metric* metric, bool use_means) const {
    if (!ran()) return {};
    const auto whole = metric != &compared_latency ? find_value(row->metrics, metric->name)
                       : use_means && row->latency_us.contains("mean")
                           ? find_value(row->latency_us, "mean")
                           : find_value(row->latency_us, "median");
    const auto basis = find_value(row->latency_us, shown_statistic(results, *row));
    if (!whole) return {};
    if (metric == &metric::peak_memory || row->launches.size() < 2 || !basis) return {*whole};

    std::vector<double> values;
    for (const Measurement& launch : row->launches) {
      const double time = use_means ? mean(launch.samples_us) : median(launch.samples_us);
      const double rate = time > 0 ? *whole * *basis / time : 0;
      values.push_back(metric == &compared_latency ? time : rate);
    }
    return values;
  }
};

/// The value that the test is about, so that a verdict never contradicts the change beside it.
std::optional<double> typical(const std::vector<double>& launches) {
  if (launches.empty()) return std::nullopt;
  // The mean of equal values is exact, and the way through logarithms is not.
  if (!have_logarithms(launches) || variance(launches) == 0) return mean(launches);
  return estimate_geometric_mean(launches).value;
}

/// nccl-tests times alltoall and sendrecv in place, where their results are undefined.
bool is_undefined_in_place(const Row& row) {
  const auto shape = shape_of_program(row.benchmark);
  return runs_in_place(row) && shape && !CollectiveCall{*shape}.can_run_in_place();
}

/// Takes each launch's `after` from the median ratio of its rounds, in which drift cancels.
void pair_rounds(MetricSamples& samples, const Row& before, const Row& after,
                 const Metric& metric) {
  const std::vector<std::optional<double>> slowdowns = launch_speedups(before, after);
  samples.is_paired = samples.before.size() == slowdowns.size() &&
                      after.launches.size() == slowdowns.size() &&
                      std::ranges::count(slowdowns, false, &std::optional<double>::has_value) == 0;
  if (!samples.is_paired || &metric != &compared_latency) return;
  for (std::size_t i = 0; i < slowdowns.size(); ++i)
    samples.after[i] = samples.before[i] * *slowdowns[i];
}

class Matcher {
 public:
  explicit Matcher(Comparison& comparison) : comparison_(comparison) {}

  void add(const Measured& before, const Measured& after) {
    const RowPair rows{before.row, after.row};
    if (before.ran() && after.ran() && add_samples(before, after)) {
      comparison_.rows.push_back(rows);
      add_shown_metrics(rows);
      if (before.is_salvaged())
        ++remarks[fmt::format("Compared with the good launches of the before side ({})",
                              before.status_text())];
      return;
    }

    if (!after.is_bad() && is_undefined_in_place(rows.either())) {
      ++remarks["Left out, because only nccl-tests runs them in place"];
      return;
    }
    if (after.row == nullptr && before.is_crashed_log()) {
      ++remarks["Left out, because they only say that a run of the before side crashed"];
      return;
    }

    Change change{{rows}};
    for (const Metric* metric : judged_metrics) {
      if (change.before || change.after) break;
      change.before = typical(before.launches(metric, before.has_mean_only()));
      change.after = typical(after.launches(metric, after.has_mean_only()));
      if (change.before || change.after) change.metric = metric;
    }
    const bool was_due =
        before.ran() || (before.row != nullptr && before.row->status != Status::skipped);
    if (after.is_bad()) {
      change.verdict = Verdict::broken;
      change.message = after.status_text();
    } else if (before.ran() && after.ran()) {
      change.verdict = Verdict::missing;
      change.message = "the two sides have no metric in common";
    } else if (after.ran()) {
      change.verdict = Verdict::added;
      if (before.row != nullptr) change.message = "before, " + before.status_text();
    } else if (was_due || rows.either().status == Status::planned) {
      change.verdict = Verdict::missing;
      if (after.row != nullptr) change.message = after.status_text();
    } else {
      ++remarks["Left out, because neither side runs them"];
      return;
    }
    comparison_.rows.push_back(rows);
    comparison_.changes.push_back(std::move(change));
  }

  std::vector<MetricSamples> all_samples;
  /// With the number of rows that each is about.
  Groups<std::size_t> remarks;

 private:
  /// Returns whether the sides have any metric in common.
  bool add_samples(const Measured& before, const Measured& after) {
    const bool use_means = before.has_mean_only() || after.has_mean_only();
    if (before.has_mean_only() != after.has_mean_only()) {
      ++remarks["Compared by their means, because one side has no median"];
    }
    const std::size_t earlier = all_samples.size();
    for (const Metric* metric : judged_metrics) {
      MetricSamples samples{comparison_.changes.size(), before.launches(metric, use_means),
                            after.launches(metric, use_means)};
      if (samples.before.empty() != samples.after.empty()) {
        ++remarks[fmt::format("Not compared in {}, which only the {} side has", metric->name,
                              samples.before.empty() ? "after" : "before")];
      }
      if (samples.before.empty() || samples.after.empty()) continue;
      if (comparison_.criteria.paired) pair_rounds(samples, *before.row, *after.row, *metric);
      comparison_.changes.push_back(
          {{{before.row, after.row}, typical(samples.before), typical(samples.after)}, metric});
      all_samples.push_back(std::move(samples));
    }
    return all_samples.size() > earlier;
  }

  void add_shown_metrics(const RowPair& rows) {
    Metrics of_either = rows.before->metrics;
    of_either.insert(rows.after->metrics.begin(), rows.after->metrics.end());
    for (const auto& entry : of_either) {
      const std::string& name = entry.first;
      ShownMetric shown{
          {rows, find_value(rows.before->metrics, name), find_value(rows.after->metrics, name)},
          name};
      if (shown.is_error() || find_metric(name) == nullptr)
        comparison_.shown.push_back(std::move(shown));
    }
  }

  Comparison& comparison_;
};

/// What makes the times of the two sides different things. A log does not say all of it.
std::vector<std::string> unlike_conditions(const Results& before, const Results& after,
                                           const std::vector<RowPair>& pairs) {
  std::vector<std::string> names;
  const auto add_if_unlike = [&](const char* name, const auto& first, const auto& second) {
    if (!first.empty() && !second.empty() && first != second &&
        std::ranges::count(names, name) == 0)
      names.emplace_back(name);
  };
  const auto models = [](const Results& side) {
    return std::set(side.environment.devices.begin(), side.environment.devices.end());
  };
  add_if_unlike("devices", models(before), models(after));
  for (const auto& [old_row, new_row] : pairs) {
    if (old_row == nullptr || new_row == nullptr) continue;
    add_if_unlike("mode", old_row->mode, new_row->mode);
    // Older files say "cold" for rows that are partly cold.
    add_if_unlike("cache", old_row->asked_cache(), new_row->asked_cache());
  }
  const auto average = [](const Results& side) -> std::string {
    const auto found = side.settings.find("over_ranks");
    if (found != side.settings.end()) return found->second;
    return side.settings.contains("source") ? "" : "slowest";
  };
  const auto shapes = [](const Results& side) {
    const auto found = side.settings.find("input shapes");
    return found == side.settings.end() ? "" : found->second;
  };
  add_if_unlike("input shapes", shapes(before), shapes(after));
  add_if_unlike("--average", average(before), average(after));
  return names;
}

std::vector<std::string> doubts_about(const Results& before, const Results& after,
                                      const std::vector<RowPair>& pairs) {
  std::vector<std::string> doubts;
  if (!before.complete || !after.complete) {
    doubts.emplace_back(before.complete  ? "the after side is incomplete"
                        : after.complete ? "the before side is incomplete"
                                         : "both sides are incomplete");
  }
  if (const auto names = unlike_conditions(before, after, pairs); !names.empty())
    doubts.push_back("the sides differ in " + join(names));
  if (std::ranges::any_of(pairs, &RowPair::lost_its_check))
    doubts.emplace_back("the after side has lost a check");
  return doubts;
}

bool may_be_grossly_slower(const Change& change) {
  if (!change.interval) return true;
  return change.metric->better == Better::lower ? 1 + change.interval->high / 100 > gross_ratio
                                                : 1 + change.interval->low / 100 < 1 / gross_ratio;
}

}  // namespace

bool RowPair::is_unchecked() const { return after != nullptr && ranksweep::is_unchecked(*after); }

bool RowPair::lost_its_check() const {
  return is_unchecked() && before != nullptr && before->check != Check::unchecked;
}

std::optional<double> ValuePair::delta() const {
  return before && after ? std::optional(*after - *before) : std::nullopt;
}

std::optional<double> ValuePair::pct_change() const {
  if (!before || !after) return std::nullopt;
  if (*after == *before) return 0;
  const double pct = 100 * (*after - *before) / std::abs(*before);
  return std::isfinite(pct) ? std::optional(pct) : std::nullopt;
}

Outcome Comparison::outcome() const {
  if (criteria.strict && !doubts.empty()) return Outcome::failed;
  std::size_t open = 0;
  std::size_t settled = 0;
  bool any_suspect = !doubts.empty();
  for (const Change& change : changes) {
    switch (change.verdict) {
      case Verdict::worse:
      case Verdict::missing:
      case Verdict::broken: return Outcome::failed;
      case Verdict::inconclusive:
        if (criteria.strict) return Outcome::failed;
        ++open;
        any_suspect |=
            may_be_grossly_slower(change) || by_threshold(change, criteria) == Verdict::worse;
        break;
      case Verdict::better:
      case Verdict::same: settled += change.metric != &metric::peak_memory ? 1 : 0; break;
      case Verdict::added: break;
    }
  }
  return any_suspect || open > settled ? Outcome::inconclusive : Outcome::passed;
}

std::optional<double> Comparison::geometric_mean_change(const Metric& metric) const {
  std::vector<double> ratios;
  for (const Change& change : changes) {
    if (change.metric == &metric && change.before > 0 && change.after > 0)
      ratios.push_back(*change.after / *change.before);
  }
  if (ratios.empty() || !have_logarithms(ratios)) return std::nullopt;
  return 100 * (estimate_geometric_mean(ratios).value - 1);
}

Comparison compare(const Results& before, const Results& after, const Criteria& criteria) {
  if (std::ranges::none_of(before.rows, [&](const Row& row) {
        return Measured{before, &row, true}.ran();
      })) {
    const bool was_wrong = std::ranges::count(before.rows, Check::failed, &Row::check) > 0;
    throw Error("there is nothing to compare with: the before side has no measured row{} ({})",
                was_wrong ? " whose check did not fail" : "", totals(before));
  }
  Groups<RowPair> pairs;
  for (const Row& row : before.rows) pairs[row_identity(row)].before = &row;
  for (const Row& row : after.rows) pairs[row_identity(row)].after = &row;

  Comparison comparison{criteria, differences_between(before, after)};
  Matcher matcher(comparison);
  for (const auto& entry : pairs) {
    matcher.add({before, entry.second.before, true}, {after, entry.second.after});
  }
  judge(comparison.changes, matcher.all_samples, criteria);

  comparison.doubts = doubts_about(before, after, comparison.rows);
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

std::vector<Difference> differences_between(const Results& before, const Results& after) {
  Groups<Difference> all;
  for (const MetadataEntry& entry : all_metadata(before)) all[entry.name].before = entry.value;
  for (const MetadataEntry& entry : all_metadata(after)) all[entry.name].after = entry.value;
  std::vector<Difference> differences;
  for (const auto& [name, values] : all) {
    if (values.before != values.after) differences.push_back({name, values.before, values.after});
  }
  return differences;
}

}  // namespace ranksweep
