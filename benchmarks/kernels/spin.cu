#include <ranksweep/device/portable.h>

using namespace ranksweep::device;

RANKSWEEP_KERNEL void spin(uint64 duration_ns) {
  const uint64 start = now_ns();
  while (now_ns() - start < duration_ns) {
  }
}
