// The sum over WORLD ranks of DTYPE buffers: in fp32 and in rank order, so that every rank that
// works it out gets the same bits.
#pragma once

#include <ranksweep/device/peers.h>
#include <ranksweep/device/vector.h>

// The vectors that a GPU's thread loads before it needs the first: too few leave the links idle.
#ifndef UNROLL
#define UNROLL 8
#endif
// How many bytes ahead a CPU fetches.
#ifndef PREFETCH
#define PREFETCH 2048
#endif

using namespace ranksweep::device;
using T = DTYPE;

/// `vector(rank)` gives that rank's.
template <typename Vector>
RANKSWEEP_INLINE Floats<T> sum_over_ranks(Vector vector) {
  Floats<T> sum(vector(0));
  RANKSWEEP_UNROLL
  for (int rank = 1; rank < WORLD; ++rank) sum += Floats<T>(vector(rank));
  return sum;
}

/// One vector of each rank.
struct RankVectors {
  Packed of[WORLD];

  RANKSWEEP_INLINE Floats<T> sum() const {
    return sum_over_ranks([&](int rank) { return of[rank]; });
  }
};

/// The caller goes on to the vectors up to `end`.
RANKSWEEP_INLINE RankVectors load_from_ranks(const Peers<T>& inputs, size_t index, size_t end) {
#ifndef __CUDACC__
  // Converting 16-bit types leaves a core too few loads in flight to hide the memory's latency.
  if (const size_t ahead = index + PREFETCH / vector_bytes; ahead < end) {
    RANKSWEEP_UNROLL
    for (int rank = 0; rank < WORLD; ++rank)
      __builtin_prefetch(inputs.of[rank] + ahead * vector_size<T>);
  }
#endif
  RankVectors vectors;
  RANKSWEEP_UNROLL
  for (int rank = 0; rank < WORLD; ++rank) vectors.of[rank] = load_packed(inputs.of[rank], index);
  return vectors;
}

/// The vectors from `first` up to `end`.
struct Range {
  size_t first;
  size_t end;

  /// In whole cache lines from `first`, so that two writers seldom meet in one.
  RANKSWEEP_INLINE Range part(unsigned index, unsigned parts) const {
    constexpr size_t line = 128 / vector_bytes;
    const size_t size = (end - first + parts * line - 1) / (parts * line) * line;
    return {smaller(first + size * index, end), smaller(first + size * (index + 1), end)};
  }
};

/// The threads that share a range.
enum class Among { block, grid };

/// Calls `use(i, load(i))` over the range, where `load` reads `Loads` vectors.
template <Among Threads, int Loads, typename Load, typename Use>
RANKSWEEP_INLINE void for_each_loaded(Range range, Load load, Use use) {
#ifdef __CUDACC__
  constexpr int depth = (UNROLL + Loads - 1) / Loads;
  const unsigned stride = Threads == Among::grid ? gridDim.x * blockDim.x : blockDim.x;
  const unsigned thread = (Threads == Among::grid ? blockIdx.x * blockDim.x : 0) + threadIdx.x;
  for (size_t i = range.first + thread; i < range.end; i += depth * stride) {
    decltype(load(i)) loaded[depth]{};
    RANKSWEEP_UNROLL
    for (int k = 0; k < depth; ++k) {
      if (i + k * stride < range.end) loaded[k] = load(i + k * stride);
    }
    RANKSWEEP_UNROLL
    for (int k = 0; k < depth; ++k) {
      if (i + k * stride < range.end) use(i + k * stride, loaded[k]);
    }
  }
#else
  for (size_t i = range.first; i < range.end; ++i) use(i, load(i));
#endif
}

/// Calls `store(index, sum)` for each vector of the range.
template <Among Threads, typename Store>
RANKSWEEP_INLINE void for_each_sum(const Peers<T>& inputs, Range range, Store store) {
  // With `store` captured by reference, GCC reloads all that it uses after each store.
  for_each_loaded<Threads, WORLD>(
      range, [&](size_t i) { return load_from_ranks(inputs, i, range.end); },
      [store](size_t i, const RankVectors& vectors) { store(i, vectors.sum().packed()); });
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
