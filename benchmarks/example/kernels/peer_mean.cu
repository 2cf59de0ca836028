// Every rank reads the inputs of all WORLD ranks straight from their memory.
#include <ranksweep/device/peers.h>

using namespace ranksweep::device;

RANKSWEEP_KERNEL void peer_mean(Peers<float> inputs, float* mean, size_t count, Barrier barrier) {
  await_peers(barrier);  // Every input is ready.
  for_each_index(count, [&](size_t i) {
    float sum = 0;
    for (int rank = 0; rank < WORLD; ++rank) sum += inputs.of[rank][i];
    mean[i] = sum / WORLD;
  });
  await_peers(barrier);  // Nobody reads this rank's input any more.
}
