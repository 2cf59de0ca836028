#include "core/statistics.hpp"

#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "core/pairing.hpp"
#include "core/summary.hpp"

namespace ranksweep {
namespace {

LaunchReport launch_with(std::vector<double> samples) {
  return {{Status::ok}, {{}, 1, std::move(samples)}};
}

TEST(MedianInterval, HasTheOrderStatisticsOfTheTables) {
  const auto interval_of = [](std::size_t count) {
    std::vector<double> values(count);
    std::iota(values.begin(), values.end(), 1);
    const auto interval = estimate_median(values).interval;
    return interval ? std::pair(interval->low, interval->high) : std::pair(0.0, 0.0);
  };
  EXPECT_EQ(interval_of(5), std::pair(0.0, 0.0));
  EXPECT_EQ(interval_of(6), std::pair(1.0, 6.0));
  EXPECT_EQ(interval_of(10), std::pair(2.0, 9.0));
  EXPECT_EQ(interval_of(100), std::pair(40.0, 61.0));
  EXPECT_EQ(interval_of(1000), std::pair(469.0, 532.0));
}

TEST(PairedRatio, IntervalCoversTheTruthDespiteSharedDrift) {
  std::mt19937 random(3);
  std::lognormal_distribution<double> noise(0, 0.02);
  std::lognormal_distribution<double> drift(0, 0.5);
  int covered = 0;
  for (int trial = 0; trial < 400; ++trial) {
    std::vector<double> slow;
    std::vector<double> fast;
    for (int round = 0; round < 40; ++round) {
      const double level = drift(random);
      slow.push_back(2 * level * noise(random));
      fast.push_back(level * noise(random));
    }
    const Estimate ratio = estimate_paired_ratio(slow, fast);
    ASSERT_LT(ratio.relative_error(), 0.03);
    covered += ratio.interval->low <= 2 && 2 <= ratio.interval->high ? 1 : 0;
  }
  EXPECT_GE(covered, 372);
}

TEST(Speedup, FromThreeLaunchesOnTheLaunchIsTheUnit) {
  Row reference{{.variant = {"base"}}};
  Row rival;
  for (const double ratio : {1.0, 2.0, 4.0}) {
    add_launch(reference, launch_with(std::vector(8, ratio)), {});
    add_launch(rival, launch_with(std::vector(8, 1.0)), {});
  }
  const Speedup speedup = paired_speedup(rival, reference).value();
  EXPECT_EQ(speedup.over, "base");
  EXPECT_NEAR(speedup.ratio, 2, 1e-12);
  // 2 to the power of 4.3027 / sqrt(3), on either side.
  EXPECT_NEAR(speedup.high.value(), 2 * 5.5950, 1e-3);
  EXPECT_NEAR(speedup.low.value(), 2 / 5.5950, 1e-4);
}

TEST(Metrics, ABadLaunchLeavesNone) {
  Row row;
  add_launch(row, launch_with({1, 2, 6}), {});
  EXPECT_EQ(row.latency_us.at("median"), 2);
  EXPECT_DOUBLE_EQ(row.latency_us.at("p80"), 4.4);
  add_launch(row, {{Status::wrong}}, {});
  EXPECT_TRUE(row.latency_us.empty());
  EXPECT_FALSE(paired_speedup(row, row));
}

}  // namespace
}  // namespace ranksweep
