#include "analysis/compare/verdicts.hpp"

#include <cmath>
#include <map>

#include <fmt/format.h>

#include "analysis/compare/change.hpp"
#include "core/pairing.hpp"
#include "core/summary.hpp"

namespace ranksweep {
namespace {

constexpr double false_alarm_rate = 0.05;
constexpr int most_launches_advised = 1000;

bool is_past(double pct, const Criteria& criteria) {
  // 100 to 105 is at a threshold of 5%, however the division rounds.
  return std::abs(pct) > criteria.threshold_pct + 1e-9;
}

Verdict direction_of(const Change& change) {
  const bool more_is_better = change.metric->better == Better::higher;
  return (change.after > change.before) == more_is_better ? Verdict::better : Verdict::worse;
}

Verdict by_test(const Change& change, const WelchTest& test, bool significant,
                const Criteria& criteria) {
  if (by_threshold(change, criteria) != Verdict::same) {
    return significant ? direction_of(change) : Verdict::inconclusive;
  }
  const Interval interval = test.interval();
  const bool inside = !is_past(interval.low, criteria) && !is_past(interval.high, criteria);
  return inside ? Verdict::same : Verdict::inconclusive;
}

/// The fewest launches that would give a verdict, if the change and the noise stayed as they are.
void advise_launches(Change& change, const WelchTest& test, std::size_t launches_so_far,
                     std::size_t test_count, const Criteria& criteria) {
  const auto settles = [&](int launches) {
    const WelchTest larger = test.with_launches(launches);
    const bool significant = larger.p_value() <= false_alarm_rate / static_cast<double>(test_count);
    return by_test(change, larger, significant, criteria) != Verdict::inconclusive;
  };
  int too_few = static_cast<int>(launches_so_far);
  int enough = most_launches_advised;
  if (too_few >= enough || !settles(enough)) {
    change.message = "too near the threshold, or too noisy, for more launches to settle it";
    return;
  }
  while (enough - too_few > 1) {
    const int middle = (too_few + enough) / 2;
    (settles(middle) ? enough : too_few) = middle;
  }
  change.launches_needed = enough;
}

/// The same for any number of launches, so that more of them never weaken the verdict.
void fail_if_grossly_slower(Change& change, const Criteria& criteria) {
  const auto [low, high] = std::minmax(*change.before, *change.after);
  const bool is_gross = *change.before > 0 && high > gross_ratio * low;
  if (!is_gross || by_threshold(change, criteria) != Verdict::worse) return;
  change.verdict = Verdict::worse;
  change.launches_needed.reset();
  change.message = fmt::format(
      "a row that is over {}x slower always counts as worse; if the machine is noisy, confirm it "
      "with `ab`",
      gross_ratio);
}

std::optional<Speedup> speedup_between_launches(const Row& row, const Row& base, std::string over) {
  if (row.status != Status::ok || base.status != Status::ok) return {};
  const std::vector<double> medians = launch_medians(row.launches);
  const std::vector<double> base_medians = launch_medians(base.launches);
  if (medians.empty() || base_medians.empty() || !have_logarithms(medians) ||
      !have_logarithms(base_medians))
    return {};
  Speedup speedup{std::move(over), estimate_geometric_mean(base_medians).value /
                                       estimate_geometric_mean(medians).value};
  if (std::min(medians.size(), base_medians.size()) >= fewest_launches) {
    const Interval percent = WelchTest(medians, base_medians).interval();
    speedup.low = 1 + percent.low / 100;
    speedup.high = 1 + percent.high / 100;
  }
  return speedup;
}

}  // namespace

Verdict by_threshold(const Change& change, const Criteria& criteria) {
  // Any rise from 0 is past every threshold.
  const double pct = change.pct_change().value_or(change.after == change.before ? 0 : HUGE_VAL);
  return is_past(pct, criteria) ? direction_of(change) : Verdict::same;
}

void judge(std::vector<Change>& changes, const std::vector<MetricSamples>& all_samples,
           const Criteria& criteria) {
  std::vector<const MetricSamples*> tested;
  std::vector<WelchTest> tests;
  for (const MetricSamples& samples : all_samples) {
    Change& change = changes[samples.index];
    if (criteria.no_stats || change.metric == &metric::peak_memory) {
      change.verdict = by_threshold(change, criteria);
    } else if (samples.launches() < fewest_launches) {
      change.message = fmt::format(
          "with fewer than {} launches of each side, a change cannot be told from noise; "
          "use run --launches 10 or ab, or --no-stats to judge by the threshold alone",
          fewest_launches);
    } else if (!have_logarithms(samples.before) || !have_logarithms(samples.after)) {
      change.message = "a launch has a value of 0";
    } else {
      tested.push_back(&samples);
      tests.push_back(samples.is_paired ? WelchTest::of_pairs(samples.before, samples.after)
                                        : WelchTest(samples.before, samples.after));
    }
  }

  if (std::ranges::none_of(all_samples, &MetricSamples::is_paired)) WelchTest::share_noise(tests);
  const std::vector<bool> significant = holm_significant(p_values_of(tests), false_alarm_rate);
  for (std::size_t i = 0; i < tests.size(); ++i) {
    Change& change = changes[tested[i]->index];
    change.interval = tests[i].interval();
    change.is_significant = significant[i];
    change.verdict = by_test(change, tests[i], significant[i], criteria);
    if (change.verdict == Verdict::inconclusive) {
      advise_launches(change, tests[i], tested[i]->launches(), tests.size(), criteria);
    } else if (change.verdict == Verdict::same && change.is_significant) {
      change.message = "the change is real, but below the threshold";
    }
  }
  for (const MetricSamples& samples : all_samples) {
    Change& change = changes[samples.index];
    if (change.verdict == Verdict::inconclusive) fail_if_grossly_slower(change, criteria);
  }
}

void compare_across_launches(std::vector<Row>& rows, const std::vector<SweptAxis>& axes) {
  if (axes.empty()) return;
  std::map<std::string, const Row*> firsts;
  for (Row& row : rows) {
    RowId blanked = row;
    for (const SweptAxis& axis : axes) blanked.params.set(axis.name, "");
    const auto [first, is_first] = firsts.try_emplace(row_identity(blanked), &row);
    if (is_first) continue;
    Params values;
    for (const SweptAxis& axis : axes) values.set(axis.name, first->second->params.at(axis.name));
    row.unpaired_speedup = speedup_between_launches(row, *first->second, format_params(values));
  }
}

}  // namespace ranksweep
