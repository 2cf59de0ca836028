#include "analysis/compare/change.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include <gmock/gmock.h>

#include "analysis/compare/comparison.hpp"

namespace ranksweep {
namespace {

TEST(WelchTest, MatchesAnIndependentCalculation) {
  // The logarithms are 1, 2, 3 and 5, 7, 9, 11: t = 4.2426 with 4.0755 degrees of freedom.
  const auto exps = [](std::vector<double> values) {
    for (double& value : values) value = std::exp(value);
    return values;
  };
  const WelchTest test(exps({1, 2, 3}), exps({5, 7, 9, 11}));
  EXPECT_NEAR(test.p_value(), 0.0127176, 1e-6);
  EXPECT_NEAR(std::log1p(test.interval().low / 100), 2.10202, 1e-4);
  EXPECT_NEAR(std::log1p(test.interval().high / 100), 9.89798, 1e-4);
}

TEST(Holm, StepsDownAndStopsAtTheFirstFailure) {
  using testing::ElementsAre;
  EXPECT_THAT(holm_significant({0.04, 0.01, 0.02}, 0.05), ElementsAre(true, true, true));
  EXPECT_THAT(holm_significant({0.04, 0.01, 0.03}, 0.05), ElementsAre(false, true, false));
  EXPECT_THAT(holm_significant({0.02, 0.02, 0.02}, 0.05), ElementsAre(false, false, false));
}

/// 50 rows with 3% noise between launches and 1% within; the first is slowed by `slowdown`.
Results simulated_run(std::mt19937& random, int launches, double slowdown) {
  std::normal_distribution<double> noise;
  Results results{.complete = true};
  for (int i = 0; i < 50; ++i) {
    Row row{.params = {{"case", i}}, .status = Status::ok, .latency_us = {{"median", 1}}};
    for (int launch = 0; launch < launches; ++launch) {
      const double level = (i == 0 ? slowdown : 1) * (i + 1) * std::exp(0.03 * noise(random));
      const auto sample = [&] { return level * std::exp(0.01 * noise(random)); };
      row.launches.push_back({1, {sample(), sample(), sample()}});
    }
    results.rows.push_back(std::move(row));
  }
  return results;
}

constexpr int simulated_comparisons = 300;

template <typename Predicate>
double share_of_comparisons(int launches, double slowdown, Predicate holds) {
  std::mt19937 random(7);
  int count = 0;
  for (int i = 0; i < simulated_comparisons; ++i) {
    const Results before = simulated_run(random, launches, 1);
    const Results after = simulated_run(random, launches, slowdown);
    count += holds(compare(before, after, {}).changes) ? 1 : 0;
  }
  return count / double{simulated_comparisons};
}

TEST(Simulation, UnchangedRunsRarelyRaiseAnyAlarm) {
  const auto any_alarm = [](const std::vector<Change>& changes) {
    return std::any_of(changes.begin(), changes.end(), [](const Change& change) {
      return change.verdict == Verdict::worse || change.verdict == Verdict::better;
    });
  };
  for (const int launches : {3, 10}) {
    const double share = share_of_comparisons(launches, 1, any_alarm);
    RecordProperty("alarms_at_" + std::to_string(launches), std::to_string(share));
    EXPECT_LE(share, 0.05) << launches << " launches";
  }
}

TEST(Simulation, OneSlowerRowAmongFiftyIsFound) {
  const double share = share_of_comparisons(
      10, 1.1, [](const auto& changes) { return changes[0].verdict == Verdict::worse; });
  RecordProperty("found", std::to_string(share));
  EXPECT_GE(share, 0.95);
}

}  // namespace
}  // namespace ranksweep
