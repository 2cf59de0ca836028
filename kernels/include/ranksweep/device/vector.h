// The widest memory access (16 bytes on CUDA, a vector register on host) of bf16, fp16 or fp32,
// and arithmetic on it in fp32.
#pragma once

#include <ranksweep/device/element.h>

namespace ranksweep::device {

#ifdef __CUDACC__
constexpr int vector_bytes = 16;
using Packed = uint4;
using Lanes = float;
#else
#if defined(__AVX512F__)
constexpr int vector_bytes = 64;
#elif defined(__AVX2__)
constexpr int vector_bytes = 32;
#else
constexpr int vector_bytes = 16;
#endif
using Packed = uint32 __attribute__((vector_size(vector_bytes)));
using Lanes = float __attribute__((vector_size(vector_bytes)));
#endif

/// Elements in one vector.
template <typename T>
inline constexpr int vector_size = vector_bytes / static_cast<int>(sizeof(T));

/// Vector `index` of an array. On CUDA the array must be aligned to 16 bytes, as buffers are.
template <typename T>
RANKSWEEP_INLINE Packed load_packed(const T* array, size_t index) {
#ifdef __CUDACC__
  return reinterpret_cast<const Packed*>(array)[index];
#else
  Packed packed;
  __builtin_memcpy(&packed, array + index * vector_size<T>, sizeof packed);
  return packed;
#endif
}

template <typename T>
RANKSWEEP_INLINE void store_packed(T* array, size_t index, Packed packed) {
#ifdef __CUDACC__
  reinterpret_cast<Packed*>(array)[index] = packed;
#else
  __builtin_memcpy(static_cast<void*>(array + index * vector_size<T>), &packed, sizeof packed);
#endif
}

template <typename T>
struct Elements {
  T at[vector_size<T>];
};

/// The same for an array of `count` elements whose last vector may be short; zeros fill it up.
template <typename T>
RANKSWEEP_INLINE Packed load_packed(const T* array, size_t index, size_t count) {
  const size_t first = index * vector_size<T>;
  if (first + vector_size<T> <= count) return load_packed(array, index);
  Elements<T> elements{};
  RANKSWEEP_UNROLL
  for (int i = 0; i < vector_size<T>; ++i) {
    if (first + i < count) elements.at[i] = array[first + i];
  }
  return bit_cast<Packed>(elements);
}

template <typename T>
RANKSWEEP_INLINE void store_packed(T* array, size_t index, size_t count, Packed packed) {
  const size_t first = index * vector_size<T>;
  if (first + vector_size<T> <= count) return store_packed(array, index, packed);
  const auto elements = bit_cast<Elements<T>>(packed);
  RANKSWEEP_UNROLL
  for (int i = 0; i < vector_size<T>; ++i) {
    if (first + i < count) array[first + i] = elements.at[i];
  }
}

namespace detail {

// `widen` and `narrow` convert between two 16-bit values in each 32-bit word and fp32.
#ifdef __CUDACC__

using Word = uint32;

RANKSWEEP_INLINE void widen(fp16, Word word, Lanes& low, Lanes& high) {
  asm("{ .reg .b16 l, h; mov.b32 {l, h}, %2; cvt.f32.f16 %0, l; cvt.f32.f16 %1, h; }"
      : "=f"(low), "=f"(high)
      : "r"(word));
}

RANKSWEEP_INLINE Word narrow(fp16, Lanes low, Lanes high) {
  Word word;
  asm("{ .reg .b16 l, h; cvt.rn.f16.f32 l, %1; cvt.rn.f16.f32 h, %2; mov.b32 %0, {l, h}; }"
      : "=r"(word)
      : "f"(low), "f"(high));
  return word;
}

RANKSWEEP_INLINE Word narrow(bf16, Lanes low, Lanes high) {
#if __CUDA_ARCH__ >= 800
  Word word;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(high), "f"(low));
  return word;
#else
  return bf16(low).bits | Word{bf16(high).bits} << 16;
#endif
}

#else

using Word = Packed;

#if defined(__F16C__) && defined(__AVX2__)
// Assembly, because <immintrin.h> would take most of a kernel's compile time.
using HalfWord = uint32 __attribute__((vector_size(vector_bytes / 2)));
struct HalfWords {
  HalfWord low;
  HalfWord high;
};

RANKSWEEP_INLINE void widen(fp16, Word word, Lanes& low, Lanes& high) {
  const auto halves = bit_cast<HalfWords>(word);
  asm("vcvtph2ps %1, %0" : "=v"(low) : "vm"(halves.low));
  asm("vcvtph2ps %1, %0" : "=v"(high) : "vm"(halves.high));
}

RANKSWEEP_INLINE Word narrow(fp16, Lanes low, Lanes high) {
  HalfWord first;
  HalfWord second;
  asm("vcvtps2ph $0, %1, %0" : "=v"(first) : "v"(low));
  asm("vcvtps2ph $0, %1, %0" : "=v"(second) : "v"(high));
  Word word{};
  RANKSWEEP_UNROLL
  for (int i = 0; i < vector_bytes / 8; ++i) {
    word[i] = first[i];
    word[i + vector_bytes / 8] = second[i];
  }
  return word;
}
#else
RANKSWEEP_INLINE void widen(fp16, Word word, Lanes& low, Lanes& high) {
  const auto elements = bit_cast<Elements<fp16>>(word);
  for (int i = 0; i < vector_size<float>; ++i) {
    low[i] = elements.at[2 * i];
    high[i] = elements.at[2 * i + 1];
  }
}

RANKSWEEP_INLINE Word narrow(fp16, Lanes low, Lanes high) {
  Word word{};
  for (int i = 0; i < vector_size<float>; ++i) {
    word[i] = fp16(low[i]).bits | uint32{fp16(high[i]).bits} << 16;
  }
  return word;
}
#endif

/// NaNs need no care here: arithmetic on bf16 inputs leaves the low half of a NaN zero.
RANKSWEEP_INLINE Word narrow(bf16, Lanes low, Lanes high) {
  const auto rounded = [](Word wide) { return wide + 0x7fff + (wide >> 16 & 1); };
  return rounded(bit_cast<Word>(low)) >> 16 | (rounded(bit_cast<Word>(high)) & 0xffff0000);
}

#endif

RANKSWEEP_INLINE void widen(bf16, Word word, Lanes& low, Lanes& high) {
  low = bit_cast<Lanes>(word << 16);
  high = bit_cast<Lanes>(word & 0xffff0000);
}

struct Words {
  static constexpr int count = sizeof(Packed) / sizeof(Word);
  Word at[count];
};

}  // namespace detail

/// One vector of T as fp32. The order of its elements is unspecified, but the same for each T.
template <typename T>
class Floats {
 public:
  RANKSWEEP_INLINE explicit Floats(Packed packed) {
    const auto words = bit_cast<detail::Words>(packed);
    RANKSWEEP_UNROLL
    for (int i = 0; i < detail::Words::count; ++i) {
      if constexpr (is_same<T, float>) {
        parts_[i] = bit_cast<Lanes>(words.at[i]);
      } else {
        detail::widen(T{}, words.at[i], parts_[2 * i], parts_[2 * i + 1]);
      }
    }
  }

  /// Rounded to the nearest T.
  RANKSWEEP_INLINE Packed packed() const {
    detail::Words words;
    RANKSWEEP_UNROLL
    for (int i = 0; i < detail::Words::count; ++i) {
      if constexpr (is_same<T, float>) {
        words.at[i] = bit_cast<detail::Word>(parts_[i]);
      } else {
        words.at[i] = detail::narrow(T{}, parts_[2 * i], parts_[2 * i + 1]);
      }
    }
    return bit_cast<Packed>(words);
  }

  RANKSWEEP_INLINE void operator+=(const Floats& other) {
    each([&](int i) { parts_[i] += other.parts_[i]; });
  }
  RANKSWEEP_INLINE void operator*=(const Floats& other) {
    each([&](int i) { parts_[i] *= other.parts_[i]; });
  }
  RANKSWEEP_INLINE void operator*=(float factor) {
    each([&](int i) { parts_[i] *= factor; });
  }
  RANKSWEEP_INLINE void keep_smaller(const Floats& other) {
    each([&](int i) { parts_[i] = other.parts_[i] < parts_[i] ? other.parts_[i] : parts_[i]; });
  }
  RANKSWEEP_INLINE void keep_larger(const Floats& other) {
    each([&](int i) { parts_[i] = other.parts_[i] > parts_[i] ? other.parts_[i] : parts_[i]; });
  }
  /// Partial sums: pass their total to `sum_of_lanes`.
  RANKSWEEP_INLINE Lanes squares() const {
    Lanes sum{};
    each([&](int i) { sum += parts_[i] * parts_[i]; });
    return sum;
  }

 private:
  static constexpr int part_count = vector_size<T> * sizeof(float) / sizeof(Lanes);

  template <typename Body>
  static RANKSWEEP_INLINE void each(Body body) {
    RANKSWEEP_UNROLL
    for (int i = 0; i < part_count; ++i) body(i);
  }

  Lanes parts_[part_count];
};

RANKSWEEP_INLINE float sum_of_lanes(Lanes lanes) {
#ifdef __CUDACC__
  return lanes;
#else
  float sum = 0;
  for (int i = 0; i < vector_size<float>; ++i) sum += lanes[i];
  return sum;
#endif
}

}  // namespace ranksweep::device
