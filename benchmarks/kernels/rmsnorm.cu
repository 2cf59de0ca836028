// After a tensor-parallel layer: new_residual = all-reduced + residual, and
// normed = new_residual / its root mean square * weight.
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

/// The vectors of the tokens that this block takes, where each takes adjacent ones.
RANKSWEEP_INLINE Range adjacent_tokens(size_t tokens, size_t vectors) {
  return {tokens * blockIdx.x / gridDim.x * vectors,
          tokens * (blockIdx.x + 1) / gridDim.x * vectors};
}

RANKSWEEP_INLINE float warp_total(float own) {
  for (int distance = 16; distance > 0; distance /= 2) own += __shfl_xor_sync(~0U, own, distance);
  return own;
}

/// The block is a whole number of warps.
RANKSWEEP_INLINE float block_total(float own) {
  __shared__ float warp_totals[32];
  own = warp_total(own);
  // The totals of the token before may still be in use.
  __syncthreads();
  if (threadIdx.x % 32 == 0) warp_totals[threadIdx.x / 32] = own;
  __syncthreads();
  return warp_total(threadIdx.x % 32 < blockDim.x / 32 ? warp_totals[threadIdx.x % 32] : 0);
}

RANKSWEEP_INLINE float inverse_root(float value) { return rsqrtf(value); }

#else

RANKSWEEP_INLINE void for_each_token(size_t tokens, auto body) { for_each_index(tokens, body); }
RANKSWEEP_INLINE void within_token(size_t count, auto body) { for_each_index(count, body); }
RANKSWEEP_INLINE Range adjacent_tokens(size_t tokens, size_t vectors) {
  return {0, tokens * vectors};
}
RANKSWEEP_INLINE float block_total(float own) { return own; }
RANKSWEEP_INLINE float inverse_root(float value) { return 1 / __builtin_sqrtf(value); }

#endif

RANKSWEEP_INLINE float norm_factor(float squares, size_t hidden) {
  return inverse_root(squares / hidden + 1e-6F);
}

/// What another kernel, or this one, has all-reduced.
struct Reduced {
  static constexpr int loads = 1;
  struct Vector {
    Packed packed;
    RANKSWEEP_INLINE Floats<T> sum() const { return Floats<T>(packed); }
  };
  RANKSWEEP_INLINE Vector load(size_t i) const { return {load_packed(values, i)}; }

  const T* values;
};

/// The ranks' inputs, summed as they are read.
struct Unreduced {
  static constexpr int loads = WORLD;
  RANKSWEEP_INLINE RankVectors load(size_t i) const { return load_from_ranks(inputs, i, vectors); }

  const Peers<T>& inputs;
  size_t vectors;
};

/// A block's work on one token, or on a part of one.
struct Layer {
  /// Writes the new residual, and returns the sum of its squares.
  template <typename Input>
  RANKSWEEP_INLINE float add(Input input, Range range) const {
    struct Terms {
      decltype(input.load(0)) addends;
      Packed residual;
    };
    Lanes squares{};
    for_each_loaded<Among::block, Input::loads + 1>(
        range,
        [&](size_t i) {
          return Terms{input.load(i), load_packed(residual, i)};
        },
        [&](size_t i, const Terms& terms) {
          Floats<T> sum = terms.addends.sum();
          sum += Floats<T>(terms.residual);
          squares += sum.squares();
          store_packed(new_residual, i, sum.packed());
        });
    return block_total(sum_of_lanes(squares));
  }

  RANKSWEEP_INLINE void normalize(Range range, size_t token_first, float token_squares) const {
    struct Factors {
      Packed value;
      Packed weight;
    };
    const float factor = norm_factor(token_squares, hidden);
    for_each_loaded<Among::block, 2>(
        range,
        [&](size_t i) {
          return Factors{load_packed(new_residual, i), load_packed(weight, i - token_first)};
        },
        [&](size_t i, const Factors& factors) {
          Floats<T> value(factors.value);
          value *= factor;
          value *= Floats<T>(factors.weight);
          store_packed(normed, i, value.packed());
        });
  }

  template <typename Input>
  RANKSWEEP_INLINE void add_and_normalize(Input input, size_t token_first) const {
    const Range token{token_first, token_first + vectors()};
    normalize(token, token_first, add(input, token));
  }

  /// Of one token.
  RANKSWEEP_INLINE size_t vectors() const { return hidden / vector_size<T>; }

  const T* residual;
  const T* weight;
  T* new_residual;
  T* normed;
  size_t hidden;
};

#ifdef __CUDACC__

/// For a grid with 2 to 32 blocks for each token. Each posts the sum of its squares in its word of
/// `posts`, beside the number of the call, and the others read it there.
RANKSWEEP_INLINE void fuse_part_of_token(const Layer& layer, Unreduced input, unsigned tokens,
                                         uint64* posts, const Barrier& barrier) {
  const unsigned parts = gridDim.x / tokens;
  const unsigned token = blockIdx.x / parts;
  const size_t first = token * layer.vectors();
  const Range part = Range{first, first + layer.vectors()}.part(blockIdx.x % parts, parts);
  volatile uint64* const words = posts;
  const uint32 call = static_cast<uint32>(words[blockIdx.x] >> 32) + 1;

  await_peers(barrier);
  const float squares = layer.add(input, part);
  if (threadIdx.x == 0) words[blockIdx.x] = uint64{call} << 32 | bit_cast<uint32>(squares);
  // The peers' inputs have been read, and the posts travel meanwhile.
  await_peers(barrier);

  uint64 post = 0;
  if (const unsigned lane = threadIdx.x % 32; lane < parts) {
    for (SpinLimit limit(barrier.timeout_ns);; limit.tick()) {
      post = words[token * parts + lane];
      if (post >> 32 == call) break;
    }
  }
  layer.normalize(part, first, warp_total(bit_cast<float>(static_cast<uint32>(post))));
}

#endif

RANKSWEEP_INLINE float magnitude(float value) { return value < 0 ? -value : value; }

}  // namespace

// Without launch bounds, so that many blocks share an SM.
RANKSWEEP_KERNEL void add_rmsnorm(const T* reduced, const T* residual, const T* weight,
                                  T* new_residual, T* normed, size_t tokens, size_t hidden) {
  const Layer layer{residual, weight, new_residual, normed, hidden};
  for_each_token(tokens, [&](size_t token) {
    layer.add_and_normalize(Reduced{reduced}, token * layer.vectors());
  });
}

// Every rank reads all inputs, as in one_shot. `posts` has a word for each block.
RANKSWEEP_KERNEL void RANKSWEEP_LAUNCH_BOUNDS(512)
    one_shot_add_rmsnorm(Peers<T> inputs, const T* residual, const T* weight, T* new_residual,
                         T* normed, size_t tokens, size_t hidden, uint64* posts, Barrier barrier) {
  const Layer layer{residual, weight, new_residual, normed, hidden};
  const Unreduced input{inputs, tokens * layer.vectors()};
#ifdef __CUDACC__
  if (gridDim.x > tokens) return fuse_part_of_token(layer, input, tokens, posts, barrier);
#endif
  await_peers(barrier);
  for_each_token(tokens,
                 [&](size_t token) { layer.add_and_normalize(input, token * layer.vectors()); });
  await_peers(barrier);
}

// Each rank sums a share and writes it to all, as in two_shot. A barrier pairs equal blocks, so the
// shares are of each block's own tokens. The sums wait where the new residual will be.
RANKSWEEP_KERNEL void RANKSWEEP_LAUNCH_BOUNDS(512)
    two_shot_add_rmsnorm(Peers<T> inputs, const T* residual, const T* weight,
                         Peers<T> new_residuals, T* normed, size_t tokens, size_t hidden,
                         Barrier barrier) {
  const Layer layer{residual, weight, new_residuals.own(), normed, hidden};
  const Range own = adjacent_tokens(tokens, layer.vectors());
  await_peers(barrier);
  for_each_sum<Among::block>(inputs, own.part(inputs.rank, WORLD), [&](size_t i, Packed sum) {
    RANKSWEEP_UNROLL
    for (int rank = 0; rank < WORLD; ++rank) store_packed(new_residuals.of[rank], i, sum);
  });
  sync_peers(barrier);
  for (size_t first = own.first; first < own.end; first += layer.vectors()) {
    layer.add_and_normalize(Reduced{layer.new_residual}, first);
  }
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
    const float factor = norm_factor(block_total(squares), hidden);
    within_token(hidden, [&](size_t i) {
      const float expected = sums[i] * factor * weight[i];
      compare(token * hidden + i, expected, normed[token * hidden + i],
              (2 * epsilon + 1e-4F) * magnitude(expected) + 1e-6F);
    });
  });
}
