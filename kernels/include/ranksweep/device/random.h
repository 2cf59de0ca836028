// Inputs as a pure function of their position, with the same bits on CUDA and on host.
#pragma once

#include <ranksweep/device/element.h>

namespace ranksweep::device {

class Random {
 public:
  /// `key` is Inputs::key of the buffer.
  RANKSWEEP_INLINE Random(uint64 key, int rank)
      : offset_(mix(static_cast<uint32>(key) + static_cast<uint32>(rank))),
        mask_(mix(static_cast<uint32>(key >> 32) ^ offset_)) {}

  RANKSWEEP_INLINE uint32 bits(size_t index) const {
    const auto high = static_cast<uint32>(index >> 32);
    return mix((static_cast<uint32>(index) + offset_ + high * 0x9e3779b9) ^ mask_);
  }

  /// Mean 0 and standard deviation 1: a sum of eight uniform bytes, with a ninth to fill the gaps
  /// between its steps. Unlike a logarithm and a cosine, that rounds alike everywhere.
  RANKSWEEP_INLINE float normal(size_t index) const {
    constexpr uint32 even_bytes = 0x00ff00ff;
    const uint32 a = bits(index);
    const uint32 b = mix(a + mask_);
    const uint32 halves =
        (a & even_bytes) + (a >> 8 & even_bytes) + (b & even_bytes) + (b >> 8 & even_bytes);
    const uint32 sum = ((halves & 0xffff) + (halves >> 16)) << 8 | (a ^ b) >> 24;
    return static_cast<float>(static_cast<int32>(sum) - 261248) * (1 / 53510.0F);
  }

  /// What an input buffer of T holds. Integers are 16 times the normal value, without its sign
  /// if they have none.
  template <typename T>
  RANKSWEEP_INLINE T element(size_t index) const {
    if constexpr (is_integer<T>) {
      const auto whole = static_cast<int32>(16 * normal(index));
      return static_cast<T>(is_unsigned<T> && whole < 0 ? -whole : whole);
    } else {
      return T(normal(index));
    }
  }

 private:
  /// MurmurHash3's finaliser (public domain).
  static RANKSWEEP_INLINE uint32 mix(uint32 x) {
    x = (x ^ x >> 16) * 0x85ebca6b;
    x = (x ^ x >> 13) * 0xc2b2ae35;
    return x ^ x >> 16;
  }

  uint32 offset_;
  uint32 mask_;
};

}  // namespace ranksweep::device
