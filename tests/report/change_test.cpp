#include "analysis/compare/change.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include <fmt/format.h>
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
    Row row{{.params = {{"case", i}}}, {Status::ok}, {{}, {{"median", 1}}}};
    for (int launch = 0; launch < launches; ++launch) {
      const double level = (i == 0 ? slowdown : 1) * (i + 1) * std::exp(0.03 * noise(random));
      const auto sample = [&] { return level * std::exp(0.01 * noise(random)); };
      row.launches.push_back({{}, 1, {sample(), sample(), sample()}});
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

/// The logarithm of a launch's time: for a row, given the luck that all rows of the launch share.
using LaunchNoise = double (*)(std::mt19937& random, int row, double luck);

double normal(std::mt19937& random) { return std::normal_distribution<double>()(random); }
bool with_chance(std::mt19937& random, double chance) {
  return std::bernoulli_distribution(chance)(random);
}

constexpr int sweep_rows = 264;

struct Rates {
  /// Shares of the comparisons. Any significant change is an alarm, even one below a threshold.
  double found = 0;
  double false_alarms = 0;
};

/// Sweeps of 3 launches a side, in which the last row has become twice as slow.
Rates rates_at_three_launches(LaunchNoise noise) {
  constexpr int comparisons = 400;
  std::mt19937 random(11);
  int found = 0;
  int false_alarms = 0;
  for (int i = 0; i < comparisons; ++i) {
    std::array<double, 6> lucks{};
    for (double& luck : lucks) luck = normal(random);
    std::vector<WelchTest> tests;
    for (int row = 0; row < sweep_rows; ++row) {
      std::array<double, 6> times{};
      for (std::size_t launch = 0; launch < times.size(); ++launch) {
        const double slowdown = row == sweep_rows - 1 && launch >= 3 ? 2 : 1;
        times[launch] = slowdown * std::exp(noise(random, row, lucks[launch]));
      }
      tests.emplace_back(std::span(times).first(3), std::span(times).last(3));
    }
    WelchTest::share_noise(tests);
    const std::vector<bool> significant = holm_significant(p_values_of(tests), 0.05);
    if (significant.back()) ++found;
    if (std::count(significant.begin(), significant.end() - 1, true) > 0) ++false_alarms;
  }
  return {found / double{comparisons}, false_alarms / double{comparisons}};
}

struct NoisyMachine {
  const char* name;
  LaunchNoise noise;
  double least_found;
};

const NoisyMachine machines[]{
    {"steady", [](std::mt19937& r, int, double) { return 0.03 * normal(r); }, 0.99},
    {"a_few_wild_rows",
     [](std::mt19937& r, int row, double) { return (row < 5 ? 0.3 : 0.03) * normal(r); }, 0.99},
    {"a_tenth_noisier",
     [](std::mt19937& r, int row, double) { return (row < 26 ? 0.15 : 0.03) * normal(r); }, 0.99},
    {"a_third_noisier",
     [](std::mt19937& r, int row, double) { return (row < 88 ? 0.09 : 0.03) * normal(r); }, 0.95},
    {"every_level",
     [](std::mt19937& r, int row, double) {
       return 0.3 * std::pow(0.01, (row + 133) % sweep_rows / double{sweep_rows}) * normal(r);
     },
     0.8},
    {"outliers",
     [](std::mt19937& r, int, double) {
       return 0.03 * normal(r) + (with_chance(r, 0.02) ? 0.5 : 0);
     },
     0.8},
    {"shared_luck",
     [](std::mt19937& r, int, double luck) { return 0.03 * luck + 0.01 * normal(r); }, 0.99},
    {"half_shared_luck",
     [](std::mt19937& r, int, double luck) { return 0.02 * luck + 0.02 * normal(r); }, 0.99},
    {"two_speeds",
     [](std::mt19937& r, int, double) {
       return 0.03 * normal(r) + (with_chance(r, 0.5) ? 0.3 : 0);
     },
     0}};

TEST(Simulation, ADoubledTimeAmongManyRowsIsFoundAtThreeLaunchesWithFewFalseAlarms) {
  for (const NoisyMachine& machine : machines) {
    const Rates rates = rates_at_three_launches(machine.noise);
    RecordProperty(machine.name, fmt::format("found {:.3f}, false alarms {:.3f}", rates.found,
                                             rates.false_alarms));
    EXPECT_GE(rates.found, machine.least_found) << machine.name;
    EXPECT_LT(rates.false_alarms, 0.05) << machine.name;
  }
}

}  // namespace
}  // namespace ranksweep
