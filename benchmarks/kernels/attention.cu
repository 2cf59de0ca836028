// out = softmax(q k' / sqrt(HEAD_DIM)) v for each of `matrices` heads. A block takes 64 queries
// and passes over the keys a tile at a time, so the scores never leave its registers.
#include "attention_products.h"

namespace {

constexpr float masked = -1e30F;

RANKSWEEP_INLINE float power_of_two(float exponent) {
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(exponent));
  return power;
}

/// Over the four threads that share a row.
template <typename Combine>
RANKSWEEP_INLINE float over_row(float own, Combine combine) {
  own = combine(own, __shfl_xor_sync(~0U, own, 1));
  return combine(own, __shfl_xor_sync(~0U, own, 2));
}

/// The softmax of one of a thread's two rows, over the keys so far.
template <int Half>
class RunningSoftmax {
 public:
  /// Turns scores into weights, of which the first `visible` count, and rescales the earlier sums
  /// to the new maximum.
  RANKSWEEP_INLINE void advance(Fragment<tile_keys>& scores, int visible,
                                Fragment<padded_dim>& sums) {
    if (visible < tile_keys) {
      each(scores, [&](float& score, int key) { score = key < visible ? score : masked; });
    }
    float most = most_;
    each(scores, [&](float score, int) { most = fmaxf(most, score); });
    most = over_row(most, [](float a, float b) { return fmaxf(a, b); });

    const float scale = 1.44269504F / sqrtf(HEAD_DIM);
    const float decay = power_of_two((most_ - most) * scale);
    most_ = most;
    total_ *= decay;
    each(sums, [&](float& sum, int) { sum *= decay; });
    each(scores, [&](float& score, int) {
      score = power_of_two(score * scale - most * scale);
      total_ += score;
    });
  }

  /// Every thread must call this, also one whose row does not exist.
  template <typename Products>
  RANKSWEEP_INLINE void store(const Fragment<padded_dim>& sums, T* row, bool exists) const {
    const float inverse = 1 / over_row(total_, [](float a, float b) { return a + b; });
    if (!exists) return;
    RANKSWEEP_UNROLL
    for (int j = 0; j < padded_dim / 8; ++j) {
      const int dim = 8 * j + own_column();
      const float first = sums[j][2 * Half] * inverse;
      const float second = sums[j][2 * Half + 1] * inverse;
      if constexpr (HEAD_DIM % 2 == 0) {
        if (dim < HEAD_DIM) Products::store_pair(row + dim, first, second);
      } else {
        if (dim < HEAD_DIM) row[dim] = T(first);
        if (dim + 1 < HEAD_DIM) row[dim + 1] = T(second);
      }
    }
  }

 private:
  /// Calls `body(element, column)` for this thread's part of the row.
  template <int Tiles, typename Body>
  static RANKSWEEP_INLINE void each(float (&fragment)[Tiles][4], Body body) {
    RANKSWEEP_UNROLL
    for (int j = 0; j < 2 * Tiles; ++j) {
      body(fragment[j / 2][2 * Half + j % 2], j / 2 * 8 + own_column() + j % 2);
    }
  }

  float most_ = masked;
  /// Of this thread's weights alone.
  float total_ = 0;
};

}  // namespace

RANKSWEEP_KERNEL void __launch_bounds__(block_threads)
    attention(const T* __restrict__ q, const T* __restrict__ k, const T* __restrict__ v,
              T* __restrict__ out, int matrices, int seq, bool causal) {
  __shared__ alignas(16) Tile keys;
  __shared__ alignas(16) Tile values;

  // Late queries have the most to do under a causal mask, so they start first. Without one, the
  // blocks of a head run together and share its keys in the L2 cache.
  const int blocks_per_matrix = gridDim.x / matrices;
  const int block = gridDim.x - 1 - blockIdx.x;
  const int matrix = causal ? block % matrices : block / blocks_per_matrix;
  const int first_query = (causal ? block / matrices : block % blocks_per_matrix) * block_queries;
  const int key_count = causal ? min(seq, first_query + block_queries) : seq;
  const auto row = [&](auto* array, int index) {
    return array + (static_cast<size_t>(matrix) * seq + index) * HEAD_DIM;
  };

  start_loading(keys, row(k, 0), seq);
  const int upper = first_query + threadIdx.x / 32 * warp_queries + own_row();
  const int lower = upper + 8;
  // Rows past the end repeat the last one, and are not stored.
  auto products = make_products(row(q, min(upper, seq - 1)), row(q, min(lower, seq - 1)));
  RunningSoftmax<0> upper_softmax;
  RunningSoftmax<1> lower_softmax;
  Fragment<padded_dim> sums{};

  // Each tile loads while the other one is multiplied.
  for (int first = 0; first < key_count; first += tile_keys) {
    finish_loading();
    start_loading(values, row(v, first), seq - first);
    Fragment<tile_keys> scores{};
    products.add_scores(scores, keys);

    finish_loading();
    const int next = first + tile_keys;
    if (next < key_count) start_loading(keys, row(k, next), seq - next);
    upper_softmax.advance(scores, (causal ? upper + 1 : seq) - first, sums);
    lower_softmax.advance(scores, (causal ? lower + 1 : seq) - first, sums);
    products.add_values(sums, scores, values);
  }
  upper_softmax.store<decltype(products)>(sums, row(out, upper), upper < seq);
  lower_softmax.store<decltype(products)>(sums, row(out, lower), lower < seq);
}
