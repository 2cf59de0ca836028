// The element types, under the names that a "dtype" parameter has, so that a kernel compiled with
// {"DTYPE", type} can say `using T = DTYPE;`.
#pragma once

#include <ranksweep/device/portable.h>

namespace ranksweep::device {

using fp32 = float;
using fp64 = double;

struct bf16 {
  uint16 bits;

  bf16() = default;
  RANKSWEEP_INLINE explicit bf16(float value) {
    const auto wide = bit_cast<uint32>(value);
    const uint32 nearest_even = (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
    bits = static_cast<uint16>((wide & 0x7fffffff) > 0x7f800000 ? 0x7fff : nearest_even);
  }
  RANKSWEEP_INLINE operator float() const { return bit_cast<float>(uint32{bits} << 16); }
};

/// A float narrower than bf16's range. The conversions are plain integer code, which every GPU
/// runs and host compilers vectorise. A type without infinity overflows to NaN.
template <typename Bits, int ExponentBits, bool HasInfinity>
struct SmallFloat {
  Bits bits;

  SmallFloat() = default;
  RANKSWEEP_INLINE explicit SmallFloat(float value) {
    const auto wide = bit_cast<uint32>(value);
    const uint32 size = wide & 0x7fffffff;
    // Adding this power of two leaves a subnormal's bits, rounded, at the end of the mantissa.
    constexpr uint32 aligner = (rebias + dropped + 1) << 23;
    const uint32 subnormal =
        bit_cast<uint32>(bit_cast<float>(size) + bit_cast<float>(aligner)) - aligner;
    const uint32 normal =
        (size - (rebias << 23) + (1U << (dropped - 1)) - 1 + (size >> dropped & 1)) >> dropped;
    const uint32 number = size < (rebias + 1) << 23 ? subnormal : smaller(normal, overflow);
    bits = static_cast<Bits>((size > 0x7f800000 ? all_but_sign : number) | wide >> 31 << sign_bit);
  }
  RANKSWEEP_INLINE operator float() const {
    const uint32 size = bits & all_but_sign;
    const float number = bit_cast<float>(size << dropped) * bit_cast<float>((127 + rebias) << 23);
    const uint32 wide = bit_cast<uint32>(number) | (size >= overflow ? 0x7f800000 : 0);
    return bit_cast<float>(wide | uint32{bits} >> sign_bit << 31);
  }

 private:
  static constexpr uint32 sign_bit = 8 * sizeof(Bits) - 1;
  static constexpr uint32 mantissa_bits = sign_bit - ExponentBits;
  static constexpr uint32 dropped = 23 - mantissa_bits;
  static constexpr uint32 rebias = 128 - (1U << (ExponentBits - 1));
  static constexpr uint32 all_but_sign = (1U << sign_bit) - 1;
  static constexpr uint32 overflow =
      HasInfinity ? all_but_sign >> mantissa_bits << mantissa_bits : all_but_sign;
};

using fp16 = SmallFloat<uint16, 5, true>;
using fp8e4m3 = SmallFloat<uint8, 4, false>;
using fp8e5m2 = SmallFloat<uint8, 5, true>;

template <typename A, typename B>
inline constexpr bool is_same = false;
template <typename A>
inline constexpr bool is_same<A, A> = true;

template <typename T>
inline constexpr bool is_unsigned = is_same<T, uint8> || is_same<T, uint32> || is_same<T, uint64>;
template <typename T>
inline constexpr bool is_integer =
    is_unsigned<T> || is_same<T, int8> || is_same<T, int32> || is_same<T, int64>;

/// Calls `body(T{})` for the T that a ranksweep::DataType, passed as an int, stands for.
template <typename Body>
RANKSWEEP_INLINE auto with_type(int type, Body body) {
  switch (type) {
    case 0: return body(bf16{});
    case 1: return body(fp16{});
    case 2: return body(fp32{});
    case 3: return body(fp64{});
    case 4: return body(int8{});
    case 5: return body(uint8{});
    case 6: return body(int32{});
    case 7: return body(uint32{});
    case 8: return body(int64{});
    case 9: return body(uint64{});
    case 10: return body(fp8e4m3{});
    default: return body(fp8e5m2{});
  }
}

/// ranksweep::Op, as kernels receive it.
enum class Op : int { sum, prod, min, max, avg };

}  // namespace ranksweep::device
