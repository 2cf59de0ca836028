// Every rank reads all inputs and works out the whole sum: one trip over the links.
#include "peer_sum.h"

RANKSWEEP_KERNEL void one_shot(Peers<T> inputs, T* output, size_t count, Barrier barrier) {
  const size_t vectors = count / vector_size<T>;
  await_peers(barrier);
  for_each_index(
      vectors, [&](size_t i) { store_packed(output, i, vector_sum(inputs, i, vectors).packed()); });
  sum_tail(inputs, count, [&](size_t i, T sum) { output[i] = sum; });
  // Once this kernel has ended, its input may be overwritten.
  await_peers(barrier);
}
