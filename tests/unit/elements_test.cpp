#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include <ranksweep/device/random.h>
#include <ranksweep/data_type.hpp>

#include "core/statistics.hpp"

namespace ranksweep {
namespace {

/// Every number survives a round trip, and between two neighbours the nearer or the even one wins.
template <typename T>
void expect_rounding_to_nearest_even(float largest, float smallest) {
  using Bits = decltype(T::bits);
  const auto value_of = [](unsigned bits) {
    return static_cast<float>(device::bit_cast<T>(static_cast<Bits>(bits)));
  };
  EXPECT_EQ(value_of(1), smallest);
  unsigned bits = 0;
  for (; value_of(bits) < largest; ++bits) {
    const float middle = value_of(bits) + (value_of(bits + 1) - value_of(bits)) / 2;
    ASSERT_EQ(T(value_of(bits)).bits, bits);
    ASSERT_EQ(static_cast<float>(T(-value_of(bits))), -value_of(bits));
    ASSERT_EQ(T(std::nextafter(middle, 0.0F)).bits, bits);
    ASSERT_EQ(T(middle).bits, bits + bits % 2);
    ASSERT_EQ(T(std::nextafter(middle, INFINITY)).bits, bits + 1);
  }
  EXPECT_EQ(value_of(bits), largest);
  EXPECT_FALSE(std::isfinite(value_of(bits + 1)));
  EXPECT_FALSE(std::isfinite(static_cast<float>(T(2 * largest))));
  EXPECT_TRUE(std::isnan(static_cast<float>(T(NAN))));
  EXPECT_TRUE(std::isnan(value_of(~0U))) << "poison";
}

TEST(Elements, NarrowFloatsRoundToNearestEven) {
  expect_rounding_to_nearest_even<device::bf16>(0x1.fep127F, 0x1p-133F);
  expect_rounding_to_nearest_even<device::fp16>(65504, 0x1p-24F);
  expect_rounding_to_nearest_even<device::fp8e4m3>(448, 0x1p-9F);
  expect_rounding_to_nearest_even<device::fp8e5m2>(57344, 0x1p-16F);
}

TEST(Elements, KernelsNumberTheTypesAsTheHostDoes) {
  for (int number = 0; number <= static_cast<int>(DataType::fp8e5m2); ++number) {
    const auto type = static_cast<DataType>(number);
    device::with_type(number, [&](auto element) {
      using T = decltype(element);
      EXPECT_EQ(sizeof(T), size_of(type));
      EXPECT_EQ(device::is_integer<T>, !is_floating(type));
      EXPECT_EQ(device::is_unsigned<T>, to_string(type).starts_with('u'));
    });
  }
}

TEST(Random, IsNormalAndUnrelatedBetweenRanksKeysAndFarIndices) {
  constexpr std::size_t count = 100'000;
  const device::Random random(42, 0);
  std::vector<double> values;
  double beyond_two = 0;
  for (std::size_t i = 0; i < count; ++i) {
    beyond_two += std::abs(values.emplace_back(random.normal(i))) > 2 ? 1 : 0;
  }
  EXPECT_NEAR(mean(values), 0, 0.01);
  EXPECT_NEAR(variance(values), 1, 0.02);
  EXPECT_NEAR(beyond_two / count, 0.0455, 0.004);

  const auto correlation = [&](const device::Random& other, std::size_t shift) {
    double sum = 0;
    for (std::size_t i = 0; i < count; ++i) sum += values[i] * other.normal(i + shift);
    return sum / count;
  };
  EXPECT_NEAR(correlation({42, 1}, 0), 0, 0.015);
  EXPECT_NEAR(correlation({43, 0}, 0), 0, 0.015);
  EXPECT_NEAR(correlation(random, 1), 0, 0.015);
  EXPECT_NEAR(correlation(random, std::size_t{1} << 32), 0, 0.015);
}

}  // namespace
}  // namespace ranksweep
