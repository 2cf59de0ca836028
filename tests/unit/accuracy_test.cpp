#include "worker/protocol/scorecard.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include <ranksweep/device/random.h>

namespace ranksweep {
namespace {

struct RingSum {
  std::vector<double> expected;
  std::vector<double> got;
};

/// Rounds to T after each rank, as a ring does.
template <typename T>
RingSum ring_sum(int ranks, std::size_t count, float scale, float offset) {
  RingSum sum{std::vector<double>(count), std::vector<double>(count)};
  for (int rank = 0; rank < ranks; ++rank) {
    const device::Random random(count, rank);
    for (std::size_t i = 0; i < count; ++i) {
      const float term = T(scale * (random.normal(i) + offset));
      sum.expected[i] += term;
      sum.got[i] = T(static_cast<float>(sum.got[i]) + term);
    }
  }
  return sum;
}

bool passes(DataType type, int ranks, const RingSum& sum) {
  const ErrorLimits limits = default_limits(type, ranks, scale_of(sum.expected), sum.got.size());
  return is_within(compare_values(sum.expected, sum.got, limits), limits);
}

template <typename T>
void expect_sums_pass_and_zeros_fail(DataType type, float scale) {
  for (const int ranks : {1, 2, 3, 4, 8, 16}) {
    for (const float offset : {0.0F, 2.0F}) {
      SCOPED_TRACE(testing::Message() << to_string(type) << ranks << ' ' << scale << ' ' << offset);
      RingSum sum = ring_sum<T>(ranks, 4096, scale, offset);
      EXPECT_TRUE(passes(type, ranks, sum));
      sum.got.assign(sum.got.size(), 0);
      EXPECT_FALSE(passes(type, ranks, sum));
    }
  }
}

TEST(DefaultLimits, PassARingsRoundingAndFailZerosAtAnyScale) {
  for (const float scale : {1e-7F, 1e-3F, 1.0F, 1e9F}) {
    expect_sums_pass_and_zeros_fail<float>(DataType::fp32, scale);
    expect_sums_pass_and_zeros_fail<device::bf16>(DataType::bf16, scale);
  }
  expect_sums_pass_and_zeros_fail<device::fp16>(DataType::fp16, 1e-5F);
  expect_sums_pass_and_zeros_fail<device::fp8e4m3>(DataType::fp8e4m3, 1);
  expect_sums_pass_and_zeros_fail<device::fp8e5m2>(DataType::fp8e5m2, 1e-3F);
}

TEST(DefaultLimits, FailANormThatLeavesOutTheOtherRanks) {
  // Each rank divides by its own root mean square, which is within a few percent of that of all.
  constexpr std::size_t share = 1536;
  for (const int ranks : {2, 4, 8}) {
    const device::Random random(5, ranks);
    RingSum right;
    RingSum wrong;
    for (std::size_t token = 0; token < 16; ++token) {
      std::vector<double> row(share * std::size_t(ranks));
      for (std::size_t i = 0; i < row.size(); ++i) row[i] = random.normal(token * row.size() + i);
      const double own = scale_of(std::span(row).first(share)).typical;
      const double all = scale_of(row).typical;
      for (const double value : std::span(row).first(share)) {
        right.expected.push_back(value / all);
        right.got.push_back(device::bf16(static_cast<float>(value / all)));
        wrong.got.push_back(device::bf16(static_cast<float>(value / own)));
      }
    }
    wrong.expected = right.expected;
    EXPECT_TRUE(passes(DataType::bf16, ranks, right));
    EXPECT_FALSE(passes(DataType::bf16, ranks, wrong));
  }
}

TEST(DefaultLimits, AreNotSetByMasksOrOutliers) {
  for (const auto& [value, every] : {std::pair{-1e9, 2U}, {-1e4, 2U}, {3000.0, 100U}}) {
    RingSum sum = ring_sum<device::bf16>(1, 4096, 1, 0);
    for (std::size_t i = 0; i < sum.got.size(); i += every) sum.got[i] = sum.expected[i] = value;
    EXPECT_TRUE(passes(DataType::bf16, 1, sum));
    sum.got[1] += 0.25;
    EXPECT_FALSE(passes(DataType::bf16, 1, sum)) << value;
  }
}

TEST(DefaultLimits, FindABiasThatIsLessThanOneStepOfTheType) {
  RingSum sum = ring_sum<float>(1, 4096, 10, 0);
  for (const float factor : {1.0F, 0.94F}) {
    for (std::size_t i = 0; i < sum.got.size(); ++i)
      sum.got[i] = device::fp8e4m3(factor * static_cast<float>(sum.expected[i]));
    EXPECT_EQ(passes(DataType::fp8e4m3, 1, sum), factor == 1);
  }
}

TEST(CompareValues, OnlyTheSameInfinityIsRightAndNaNNever) {
  const std::vector<double> expected{INFINITY, INFINITY, NAN, 1};
  const std::vector<double> got{INFINITY, 1, NAN, NAN};
  const device::Mismatches found = compare_values(expected, got, {{INFINITY, 1}}).elements;
  EXPECT_EQ(found.count, 3);
  EXPECT_EQ(found.first_index, 1);
}

}  // namespace
}  // namespace ranksweep
