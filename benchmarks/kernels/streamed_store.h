// A CPU reads a line before an ordinary store to it, which for a large output is half as much
// traffic again. A small output is better left in the cache, for whoever reads it next.
#pragma once

#include <ranksweep/device/vector.h>

using namespace ranksweep::device;

/// Stores vector `index` of an aligned array, as a part of an output of `count` elements.
template <typename T>
RANKSWEEP_INLINE void store_output(T* array, size_t index, [[maybe_unused]] size_t count,
                                   Packed packed) {
#ifdef __AVX2__
  constexpr size_t least_streamed_bytes = 256 << 10;
  if (count * sizeof(T) >= least_streamed_bytes) {
    asm volatile("vmovntdq %1, %0" : "=m"(reinterpret_cast<Packed*>(array)[index]) : "v"(packed));
    return;
  }
#endif
  store_packed(array, index, packed);
}

/// Orders those stores before whatever tells another rank of them.
RANKSWEEP_INLINE void finish_stores() {
#ifdef __AVX2__
  asm volatile("sfence" ::: "memory");
#endif
}
