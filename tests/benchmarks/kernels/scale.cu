#include <ranksweep/device/portable.h>

using namespace ranksweep::device;

RANKSWEEP_KERNEL void scale(float* values, size_t count) {
  for_each_index(count, [=](size_t i) { values[i] /= WORLD; });
}
