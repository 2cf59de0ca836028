// Each rank sums one share of the elements and writes it to all: the least traffic there can be.
// Only a share's owner reads or writes it, so the outputs may be the inputs.
#include "peer_sum.h"

RANKSWEEP_KERNEL void two_shot(Peers<T> inputs, Peers<T> outputs, size_t count, Barrier barrier) {
  // In whole cache lines, so that no two ranks write to one.
  constexpr size_t line = 128 / vector_bytes;
  const size_t vectors = count / vector_size<T>;
  const size_t share = (vectors + WORLD * line - 1) / (WORLD * line) * line;
  const size_t first = smaller(share * inputs.rank, vectors);
  const size_t end = smaller(first + share, vectors);

  await_peers(barrier);
  for_each_index(end - first, [&](size_t i) {
    const Packed sum = vector_sum(inputs, first + i, end).packed();
    RANKSWEEP_UNROLL
    for (int rank = 0; rank < WORLD; ++rank) store_packed(outputs.of[rank], first + i, sum);
  });
  if (inputs.rank == WORLD - 1) {
    sum_tail(inputs, count, [&](size_t i, T sum) {
      RANKSWEEP_UNROLL
      for (int rank = 0; rank < WORLD; ++rank) outputs.of[rank][i] = sum;
    });
  }
  sync_peers(barrier);
}
