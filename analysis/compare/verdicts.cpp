#include "analysis/compare/verdicts.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "analysis/compare/change.hpp"

namespace ranksweep {
namespace {

constexpr double false_alarm_rate = 0.05;
constexpr int fewest_launches = 3;
constexpr int most_launches_advised = 1000;

bool is_past(double pct, const Criteria& criteria) {
  // 100 to 105 is at a threshold of 5%, however the division rounds.
  return std::abs(pct) > criteria.threshold_pct + 1e-9;
}

Verdict direction_of(const Change& change) {
  const bool more_is_better = change.metric == ComparedMetric::tokens_per_s;
  return (change.after > change.before) == more_is_better ? Verdict::better : Verdict::worse;
}

Verdict by_threshold(const Change& change, const Criteria& criteria) {
  // Any rise from 0 is past every threshold.
  const double pct = change.pct_change().value_or(change.after == change.before ? 0 : HUGE_VAL);
  return is_past(pct, criteria) ? direction_of(change) : Verdict::same;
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

/// Empty when the launches can be tested.
std::string obstacle_to_test(const Trial& trial) {
  if (std::min(trial.before.size(), trial.after.size()) < fewest_launches) {
    return fmt::format(
        "with fewer than {} launches a side, a change cannot be told from noise; "
        "use run --launches 10 or ab, or --no-stats to judge by the threshold alone",
        fewest_launches);
  }
  return have_logarithms(trial.before) && have_logarithms(trial.after)
             ? ""
             : "a launch has a figure of 0";
}

}  // namespace

void judge(std::vector<Change>& changes, const std::vector<Trial>& trials,
           const Criteria& criteria) {
  std::vector<const Trial*> tested;
  std::vector<WelchTest> tests;
  std::vector<double> p_values;
  for (const Trial& trial : trials) {
    Change& change = changes[trial.index];
    if (criteria.no_stats || change.metric == ComparedMetric::peak_memory_bytes) {
      change.verdict = by_threshold(change, criteria);
    } else if (change.message = obstacle_to_test(trial); change.message.empty()) {
      tested.push_back(&trial);
      p_values.push_back(tests.emplace_back(trial.before, trial.after).p_value());
    }
  }

  const std::vector<bool> significant = holm_significant(p_values, false_alarm_rate);
  for (std::size_t i = 0; i < tests.size(); ++i) {
    Change& change = changes[tested[i]->index];
    change.interval = tests[i].interval();
    change.verdict = by_test(change, tests[i], significant[i], criteria);
    if (change.verdict != Verdict::inconclusive) continue;
    const std::size_t launches = std::min(tested[i]->before.size(), tested[i]->after.size());
    advise_launches(change, tests[i], launches, tests.size(), criteria);
  }
}

}  // namespace ranksweep
