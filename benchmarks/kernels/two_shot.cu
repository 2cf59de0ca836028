// Each rank sums one share of the elements and writes it to all: the least traffic there can be.
// Only a share's owner reads or writes it, so the outputs may be the inputs.
#include "peer_sum.h"
#include "streamed_store.h"

RANKSWEEP_KERNEL void RANKSWEEP_LAUNCH_BOUNDS(512)
    two_shot(Peers<T> inputs, Peers<T> outputs, size_t count, Barrier barrier) {
  const Range share = Range{0, count / vector_size<T>}.part(inputs.rank, WORLD);
  await_peers(barrier);
  for_each_sum<Among::grid>(inputs, share, [&](size_t i, Packed sum) {
    RANKSWEEP_UNROLL
    for (int rank = 0; rank < WORLD; ++rank) store_output(outputs.of[rank], i, count, sum);
  });
  if (inputs.rank == WORLD - 1) {
    sum_tail(inputs, count, [&](size_t i, T sum) {
      RANKSWEEP_UNROLL
      for (int rank = 0; rank < WORLD; ++rank) outputs.of[rank][i] = sum;
    });
  }
  finish_stores();
  sync_peers(barrier);
}
