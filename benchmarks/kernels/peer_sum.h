// The sum over WORLD ranks of DTYPE buffers: in fp32 and in rank order, so that every rank that
// works it out gets the same bits.
#pragma once

#include <ranksweep/device/peers.h>
#include <ranksweep/device/vector.h>

using namespace ranksweep::device;
using T = DTYPE;

/// `load(rank)` gives that rank's vector. All loads are issued before the first is needed.
template <typename Load>
RANKSWEEP_INLINE Floats<T> sum_over_ranks(Load load) {
  Packed vectors[WORLD];
  RANKSWEEP_UNROLL
  for (int rank = 0; rank < WORLD; ++rank) vectors[rank] = load(rank);
  Floats<T> sum(vectors[0]);
  RANKSWEEP_UNROLL
  for (int rank = 1; rank < WORLD; ++rank) sum += Floats<T>(vectors[rank]);
  return sum;
}

/// The caller goes on to the vectors up to `end`.
RANKSWEEP_INLINE Floats<T> vector_sum(const Peers<T>& inputs, size_t index, size_t end) {
#ifndef __CUDACC__
  // Converting 16-bit types leaves a core too few loads in flight to hide the memory's latency.
  if (const size_t ahead = index + 2048 / vector_bytes; ahead < end) {
    RANKSWEEP_UNROLL
    for (int rank = 0; rank < WORLD; ++rank)
      __builtin_prefetch(inputs.of[rank] + ahead * vector_size<T>);
  }
#endif
  return sum_over_ranks([&](int rank) { return load_packed(inputs.of[rank], index); });
}

/// Calls `store(index, sum)` for the elements after the last whole vector.
template <typename Store>
RANKSWEEP_INLINE void sum_tail(const Peers<T>& inputs, size_t count, Store store) {
  const size_t first = count / vector_size<T> * vector_size<T>;
  for_each_index(count - first, [&](size_t i) {
    float sum = inputs.of[0][first + i];
    RANKSWEEP_UNROLL
    for (int rank = 1; rank < WORLD; ++rank) sum += inputs.of[rank][first + i];
    store(first + i, T(sum));
  });
}
