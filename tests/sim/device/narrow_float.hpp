#pragma once

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>
#include <cstdint>
#include <limits>

namespace sim {

// A floating-point format of 16 bits or fewer.
struct NarrowFloat {
  int bits;
  int mantissa_bits;
  // The next code is infinity, or NaN in e4m3, which has no infinity.
  std::uint32_t largest_finite;

  int bias() const { return (1 << (bits - mantissa_bits - 2)) - 1; }
  std::uint32_t nan() const { return (1U << (bits - 1)) - 1; }

  // Bits above the format's width are ignored.
  double decode(std::uint64_t code) const {
    const std::uint64_t magnitude = code & nan();
    const std::uint64_t sign = code >> (bits - 1) << 63;
    const auto rebias = static_cast<std::uint64_t>(1023 - bias()) << 52;
    auto value = std::bit_cast<double>((magnitude << (52 - mantissa_bits)) + rebias);
    if (magnitude > largest_finite) {
      if (magnitude != largest_finite + 1 || magnitude == nan()) return std::nan("");
      value = std::numeric_limits<double>::infinity();
    } else if (magnitude >> mantissa_bits == 0) {
      // A subnormal has no leading one, and the exponent of the smallest normal number.
      value = 2 * (value - std::bit_cast<double>(rebias));
    }
    return std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) | sign);
  }

  std::uint32_t encode(double value, bool saturate = false, int rounding = FE_TONEAREST) const {
    if (std::isnan(value)) return nan();
    const bool negative = std::signbit(value);
    const std::uint32_t sign = negative ? nan() + 1 : 0;
    if (value == 0) return sign;
    const auto raw = std::bit_cast<std::uint64_t>(std::fabs(value));
    const int exponent = static_cast<int>(raw >> 52) - 1023 + bias();
    const std::uint64_t significand = (raw & ((1ULL << 52) - 1)) | 1ULL << 52;
    const int dropped = std::min(52 - mantissa_bits + std::max(0, 1 - exponent), 62);
    const bool nearest = rounding == FE_TONEAREST;
    const bool outward = rounding == (negative ? FE_DOWNWARD : FE_UPWARD);
    std::uint64_t nudge = outward ? (1ULL << dropped) - 1 : 0;
    if (nearest) nudge = (1ULL << (dropped - 1)) - 1 + (significand >> dropped & 1);
    const auto code = (static_cast<std::uint64_t>(std::max(exponent, 1) - 1) << mantissa_bits) +
                      ((significand + nudge) >> dropped);
    if (code <= largest_finite) return sign | static_cast<std::uint32_t>(code);
    const bool overflows = !saturate && (nearest || outward || std::isinf(value));
    return sign | (largest_finite + (overflows ? 1 : 0));
  }
};

inline constexpr NarrowFloat fp16{16, 10, 0x7bff};
inline constexpr NarrowFloat bf16{16, 7, 0x7f7f};
inline constexpr NarrowFloat fp8e4m3{8, 3, 0x7e};
inline constexpr NarrowFloat fp8e5m2{8, 2, 0x7b};

}  // namespace sim
