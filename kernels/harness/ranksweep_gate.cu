#include <ranksweep/device/peers.h>

using namespace ranksweep::device;

// Holds the stream until the host sets flags[0], or gives up and sets flags[1].
RANKSWEEP_KERNEL void gate(volatile uint32* flags, uint64 timeout_ns) {
  const uint64 start = now_ns();
  while (flags[0] == 0) {
    if (now_ns() - start > timeout_ns) {
      flags[1] = 1;
      return;
    }
  }
}

// Lets all ranks go on at once, as far as their links allow.
RANKSWEEP_KERNEL void align(Barrier barrier) { await_peers(barrier); }
