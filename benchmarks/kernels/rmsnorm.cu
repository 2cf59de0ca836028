// After a tensor-parallel layer: new_residual = all-reduced + residual, and
// normed = new_residual / its root mean square * weight. A block takes one token at a time.
#include <ranksweep/device/mismatches.h>
#include <ranksweep/device/random.h>

#include "peer_sum.h"

namespace {

#ifdef __CUDACC__

template <typename Body>
RANKSWEEP_INLINE void for_each_token(size_t tokens, Body body) {
  for (size_t token = blockIdx.x; token < tokens; token += gridDim.x) body(token);
}

template <typename Body>
RANKSWEEP_INLINE void within_token(size_t count, Body body) {
  for (size_t i = threadIdx.x; i < count; i += blockDim.x) body(i);
}

/// Over the block, which is a whole number of warps.
RANKSWEEP_INLINE float token_total(float own) {
  __shared__ float warp_totals[32];
  for (int distance = 16; distance > 0; distance /= 2) own += __shfl_xor_sync(~0U, own, distance);
  // The totals of the token before may still be in use.
  __syncthreads();
  if (threadIdx.x % 32 == 0) warp_totals[threadIdx.x / 32] = own;
  __syncthreads();
  float total = 0;
  for (unsigned warp = 0; warp < blockDim.x / 32; ++warp) total += warp_totals[warp];
  return total;
}

RANKSWEEP_INLINE float inverse_root(float value) { return rsqrtf(value); }

#else

RANKSWEEP_INLINE void for_each_token(size_t tokens, auto body) { for_each_index(tokens, body); }
RANKSWEEP_INLINE void within_token(size_t count, auto body) { for_each_index(count, body); }
RANKSWEEP_INLINE float token_total(float own) { return own; }
RANKSWEEP_INLINE float inverse_root(float value) { return 1 / __builtin_sqrtf(value); }

#endif

RANKSWEEP_INLINE float norm_factor(float own_squares, size_t hidden) {
  return inverse_root(token_total(own_squares) / hidden + 1e-6F);
}

/// `reduced(i)` gives vector i of the all-reduced input.
template <typename Reduced>
RANKSWEEP_INLINE void add_and_normalize(Reduced reduced, const T* residual, const T* weight,
                                        T* new_residual, T* normed, size_t tokens, size_t hidden) {
  const size_t vectors = hidden / vector_size<T>;
  for_each_token(tokens, [&](size_t token) {
    const size_t first = token * vectors;
    Lanes squares{};
    within_token(vectors, [&](size_t i) {
      Floats<T> sum = reduced(first + i);
      sum += Floats<T>(load_packed(residual, first + i));
      squares += sum.squares();
      store_packed(new_residual, first + i, sum.packed());
    });
    const float factor = norm_factor(sum_of_lanes(squares), hidden);
    within_token(vectors, [&](size_t i) {
      Floats<T> value(load_packed(new_residual, first + i));
      value *= factor;
      value *= Floats<T>(load_packed(weight, i));
      store_packed(normed, first + i, value.packed());
    });
  });
}

RANKSWEEP_INLINE float magnitude(float value) { return value < 0 ? -value : value; }

}  // namespace

RANKSWEEP_KERNEL void add_rmsnorm(const T* reduced, const T* residual, const T* weight,
                                  T* new_residual, T* normed, size_t tokens, size_t hidden) {
  add_and_normalize([&](size_t i) { return Floats<T>(load_packed(reduced, i)); }, residual, weight,
                    new_residual, normed, tokens, hidden);
}

RANKSWEEP_KERNEL void all_reduce_add_rmsnorm(Peers<T> inputs, const T* residual, const T* weight,
                                             T* new_residual, T* normed, size_t tokens,
                                             size_t hidden, Barrier barrier) {
  const size_t vectors = tokens * hidden / vector_size<T>;
  await_peers(barrier);
  add_and_normalize([&](size_t i) { return vector_sum(inputs, i, vectors); }, residual, weight,
                    new_residual, normed, tokens, hidden);
  await_peers(barrier);
}

// An element at a time, with the peers' inputs worked out rather than read. Each rounding on the
// way may cost `epsilon` of the magnitudes that went into the sum.
RANKSWEEP_KERNEL void check_residual(uint64 input_key, const T* residual, const T* new_residual,
                                     size_t count, float epsilon, Mismatches* mismatches) {
  Comparer compare(mismatches);
  for_each_index(count, [&](size_t i) {
    float sum = residual[i];
    float magnitudes = magnitude(sum);
    for (int rank = 0; rank < WORLD; ++rank) {
      const float value = Random(input_key, rank).element<T>(i);
      sum += value;
      magnitudes += magnitude(value);
    }
    compare(i, sum, new_residual[i], epsilon * (1 + WORLD / 2) * magnitudes + 1e-6F);
  });
}

RANKSWEEP_KERNEL void check_norm(const T* new_residual, const T* weight, const T* normed,
                                 size_t tokens, size_t hidden, float epsilon,
                                 Mismatches* mismatches) {
  Comparer compare(mismatches);
  for_each_token(tokens, [&](size_t token) {
    const T* sums = new_residual + token * hidden;
    double squares = 0;
    within_token(hidden, [&](size_t i) { squares += static_cast<float>(sums[i]) * sums[i]; });
    const float factor = norm_factor(squares, hidden);
    within_token(hidden, [&](size_t i) {
      const float expected = sums[i] * factor * weight[i];
      compare(token * hidden + i, expected, normed[token * hidden + i],
              (2 * epsilon + 1e-4F) * magnitude(expected) + 1e-6F);
    });
  });
}
