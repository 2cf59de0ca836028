// Moves tokens of HIDDEN elements to their TOP_K experts, and sums up what the experts return.
// `places` holds the TOP_K rows of each token.
#include <ranksweep/device/peers.h>

#include "moe.h"
#include "streamed_store.h"

using T = DTYPE;

namespace {

constexpr int row_vectors = HIDDEN / vector_size<T>;

/// The threads that share a row, if each takes `Depth` vectors. Neighbours take neighbouring ones.
template <int Depth>
#ifdef __CUDACC__
constexpr int row_threads = (row_vectors + Depth - 1) / Depth;
#else
constexpr int row_threads = 1;
#endif

template <typename Element>
RANKSWEEP_INLINE Element* row_of(Element* array, size_t row) {
  return array + row * HIDDEN;
}

/// Calls `body(j, vector)` for the vectors that a thread takes at one time, from `first` on.
template <int Depth, typename Body>
RANKSWEEP_INLINE void for_each_vector(int first, Body body) {
  constexpr bool has_short_end = row_vectors % (Depth * row_threads<Depth>) != 0;
  RANKSWEEP_UNROLL
  for (int j = 0; j < Depth; ++j) {
    const int vector = first + j * row_threads<Depth>;
    if (!has_short_end || vector < row_vectors) body(j, vector);
  }
}

/// One thread's part of a token. `count` is about how many elements the whole output has.
#ifdef __CUDACC__
struct TokenPart {
  RANKSWEEP_INLINE TokenPart(const T* token, int thread) : first(thread) {
    for_each_vector<moe_loads>(first,
                               [&](int j, int vector) { loaded[j] = load_packed(token, vector); });
  }
  RANKSWEEP_INLINE void store(T* row, size_t count) const {
    for_each_vector<moe_loads>(
        first, [&](int j, int vector) { store_output(row, vector, count, loaded[j]); });
  }

  int first;
  Packed loaded[moe_loads];
};
#else
struct TokenPart {
  RANKSWEEP_INLINE TokenPart(const T* token, int /*thread*/) : whole(token) {}
  RANKSWEEP_INLINE void store(T* row, size_t count) const {
    for (int vector = 0; vector < row_vectors; ++vector)
      store_output(row, vector, count, load_packed(whole, vector));
  }

  /// It stays in the cache from one store to the next.
  const T* whole;
};
#endif

/// Reads each token once, and writes it to those of its places for which `target` gives an array.
template <typename Source, typename Target>
RANKSWEEP_INLINE void spread_tokens(size_t count, const RowAt* places, Source source,
                                    Target target) {
  constexpr int threads = row_threads<moe_loads>;
  for_each_index(count * threads, [&](size_t i) {
    const size_t token = i / threads;
    RowAt own[TOP_K];
    RANKSWEEP_UNROLL
    for (int k = 0; k < TOP_K; ++k) own[k] = places[token * TOP_K + k];
    const TokenPart part(source(token), i % threads);
    RANKSWEEP_UNROLL
    for (int k = 0; k < TOP_K; ++k) {
      if (T* array = target(own[k].rank)) part.store(row_of(array, own[k].row), count * HIDDEN);
    }
  });
  finish_stores();
}

/// In fp32 and in the order of the places, whose arrays `source` gives.
template <typename Source>
RANKSWEEP_INLINE void sum_rows(size_t count, const RowAt* places, const float* weights, T* output,
                               Source source) {
  constexpr int depth = (moe_loads + TOP_K - 1) / TOP_K;
  constexpr int threads = row_threads<depth>;
  for_each_index(count * threads, [&](size_t i) {
    const size_t token = i / threads;
    const T* from[TOP_K];
    float weight[TOP_K];
    RANKSWEEP_UNROLL
    for (int k = 0; k < TOP_K; ++k) {
      const RowAt place = places[token * TOP_K + k];
      from[k] = row_of(source(place.rank), place.row);
      weight[k] = weights[token * TOP_K + k];
    }
    // One pass on CUDA.
    for (int first = i % threads; first < row_vectors; first += depth * threads) {
      Packed loaded[depth][TOP_K];
      for_each_vector<depth>(first, [&](int j, int vector) {
        RANKSWEEP_UNROLL
        for (int k = 0; k < TOP_K; ++k) loaded[j][k] = load_packed(from[k], vector);
      });
      for_each_vector<depth>(first, [&](int j, int vector) {
        Floats<T> sum(loaded[j][0]);
        sum *= weight[0];
        RANKSWEEP_UNROLL
        for (int k = 1; k < TOP_K; ++k) {
          Floats<T> term(loaded[j][k]);
          term *= weight[k];
          sum += term;
        }
        store_packed(row_of(output, token), vector, sum.packed());
      });
    }
  });
}

}  // namespace

// Around the library's exchange. The rows of other ranks' experts are in `staged`.

RANKSWEEP_KERNEL void RANKSWEEP_LAUNCH_BOUNDS(moe_threads)
    pack_tokens(const T* tokens, T* rows, T* staged, const RowAt* places, size_t count, int rank) {
  spread_tokens(
      count, places, [&](size_t token) { return row_of(tokens, token); },
      [&](int owner) { return owner == rank ? rows : staged; });
}

RANKSWEEP_KERNEL void RANKSWEEP_LAUNCH_BOUNDS(moe_threads)
    sum_staged(const T* rows, const T* staged, const float* weights, T* output, const RowAt* places,
               size_t count, int rank) {
  sum_rows(count, places, weights, output,
           [&](int owner) { return owner == rank ? rows : staged; });
}

// Over peer memory. Both only read from the peers, whose inputs must be ready before they start,
// and may be overwritten once they have ended.

RANKSWEEP_KERNEL void RANKSWEEP_LAUNCH_BOUNDS(moe_threads)
    pull_tokens(Peers<T> tokens, T* rows, const RowAt* wanted, const RowAt* places, size_t count,
                Barrier barrier) {
  await_peers(barrier);
  spread_tokens(
      count, places, [&](size_t i) { return row_of(tokens.of[wanted[i].rank], wanted[i].row); },
      [&](int owner) { return owner == tokens.rank ? rows : nullptr; });
  await_peers(barrier);
}

RANKSWEEP_KERNEL void RANKSWEEP_LAUNCH_BOUNDS(moe_threads)
    sum_pulled(Peers<T> rows, const float* weights, T* output, const RowAt* places, size_t count,
               Barrier barrier) {
  await_peers(barrier);
  sum_rows(count, places, weights, output, [&](int owner) { return rows.of[owner]; });
  await_peers(barrier);
}
