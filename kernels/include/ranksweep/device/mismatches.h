// How a check kernel reports wrong elements.
#pragma once

#include <ranksweep/device/portable.h>

namespace ranksweep::device {

struct Mismatches {
  uint64 count = 0;
  uint64 first_index = ~uint64{0};
  double expected = 0;
  double got = 0;

  /// Threads may race to describe their elements. The worker then runs the check again with
  /// `first_index` known, so that only one does.
  RANKSWEEP_INLINE void add(size_t index, double expected_value, double got_value) {
#ifdef __CUDACC__
    atomicAdd(&count, uint64{1});
    if (atomicMin(&first_index, uint64{index}) < index) return;
#else
    ++count;
    if (first_index < index) return;
    first_index = index;
#endif
    expected = expected_value;
    got = got_value;
  }
};

/// False for NaN, which is what an output holds until it is written.
template <typename T>
RANKSWEEP_INLINE bool is_close(T got, T expected, T tolerance) {
  return (got - expected <= tolerance) & (expected - got <= tolerance);
}

}  // namespace ranksweep::device
