// For checks that can afford to work out only some of an output.
#pragma once

#include <ranksweep/device/element.h>
#include <ranksweep/device/mismatches.h>

using namespace ranksweep::device;

#ifndef __CUDACC__
extern "C" double exp(double);
extern "C" double fabs(double);
extern "C" double sqrt(double);
#endif

/// Calls `body(i)` for i = first, first + stride, ... below `count`.
template <typename Body>
RANKSWEEP_INLINE void for_each_sample(size_t count, size_t stride, size_t first, Body body) {
  for_each_index((count + stride - 1 - first) / stride,
                 [&](size_t i) { body(first + i * stride); });
}

/// The rest must at least have been written: until then, an output holds NaN.
template <typename T>
RANKSWEEP_INLINE void check_written(const T* output, size_t count, Mismatches* mismatches) {
  for_each_index(count, [&](size_t i) {
    const double got = output[i];
    if (got != got) mismatches->add(i, 0, got);
  });
}
