#include <ranksweep/device/mismatches.h>

using namespace ranksweep::device;

RANKSWEEP_KERNEL void check_copy(const uint8* from, const uint8* to, size_t count,
                                 Mismatches* mismatches) {
  Comparer compare(mismatches);
  for_each_index(count, [&](size_t i) {
    compare.count_exact(to[i] == from[i]);
    if (to[i] != from[i]) compare(i, from[i], to[i], 0);
  });
}
