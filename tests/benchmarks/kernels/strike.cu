#include <ranksweep/device/portable.h>

using namespace ranksweep::device;

/// From its launch number `at` on, it spins for ever, or else writes through `nowhere`.
RANKSWEEP_KERNEL void strike(int* launches, int at, int spins, int* nowhere) {
  for_each_index(1, [=](size_t) {
    volatile int* count = launches;
    *count = *count + 1;
    while (*count >= at) {
      if (spins == 0) *static_cast<volatile int*>(nowhere) = 1;
    }
  });
}
