#include <ranksweep/device/mismatches.h>

using namespace ranksweep::device;

RANKSWEEP_KERNEL void check_copy(const uint8* from, const uint8* to, size_t count,
                                 Mismatches* mismatches) {
  for_each_index(count, [=](size_t i) {
    if (to[i] != from[i]) mismatches->add(i, from[i], to[i]);
  });
}
