// Every rank reads all inputs and works out the whole sum: one trip over the links.
#include "peer_sum.h"

RANKSWEEP_KERNEL void RANKSWEEP_LAUNCH_BOUNDS(512)
    one_shot(Peers<T> inputs, T* output, size_t count, Barrier barrier) {
  await_peers(barrier);
  for_each_sum<Among::grid>(inputs, {0, count / vector_size<T>},
                            [&](size_t i, Packed sum) { store_packed(output, i, sum); });
  sum_tail(inputs, count, [&](size_t i, T sum) { output[i] = sum; });
  // Once this kernel has ended, its input may be overwritten.
  await_peers(barrier);
}
