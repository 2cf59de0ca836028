// Each rank sums one share of the elements and writes it to all: the least traffic there can be.
// Only a share's owner reads or writes it, so the outputs may be the inputs.
#include "peer_sum.h"

namespace {

// A CPU reads a line before an ordinary store to it, which for a large output is half as much
// traffic again. A small output is better left in the cache, for whoever reads it next.
#ifdef __AVX2__
constexpr size_t least_streamed_bytes = 256 << 10;

RANKSWEEP_INLINE void store_sum(T* output, size_t index, size_t count, Packed sum) {
  if (count * sizeof(T) < least_streamed_bytes) return store_packed(output, index, sum);
  asm volatile("vmovntdq %1, %0" : "=m"(reinterpret_cast<Packed*>(output)[index]) : "v"(sum));
}

RANKSWEEP_INLINE void finish_stores() { asm volatile("sfence" ::: "memory"); }
#else
RANKSWEEP_INLINE void store_sum(T* output, size_t index, size_t /*count*/, Packed sum) {
  store_packed(output, index, sum);
}

RANKSWEEP_INLINE void finish_stores() {}
#endif

}  // namespace

RANKSWEEP_KERNEL void RANKSWEEP_LAUNCH_BOUNDS(512)
    two_shot(Peers<T> inputs, Peers<T> outputs, size_t count, Barrier barrier) {
  const Range share = Range{0, count / vector_size<T>}.part(inputs.rank, WORLD);
  await_peers(barrier);
  for_each_sum<Among::grid>(inputs, share, [&](size_t i, Packed sum) {
    RANKSWEEP_UNROLL
    for (int rank = 0; rank < WORLD; ++rank) store_sum(outputs.of[rank], i, count, sum);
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
