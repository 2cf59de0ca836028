// The two products of attention for one warp: on tensor cores where they take T, else in fp32.
// Both classes are made from the two queries that a thread has a part in.
#pragma once

#include "attention_tiles.h"

template <typename Half>
class TensorCoreProducts {
 public:
  RANKSWEEP_INLINE TensorCoreProducts(const Half* upper, const Half* lower) {
    RANKSWEEP_UNROLL
    for (int i = 0; i < padded_dim / 4; ++i) {
      queries_[i / 4][i % 4] =
          load_from_row<uint32>(i % 2 == 0 ? upper : lower, i / 2 * 8 + own_column());
    }
  }

  /// scores += queries * keys'
  RANKSWEEP_INLINE void add_scores(Fragment<tile_keys>& scores, const Tile& keys) const {
    RANKSWEEP_UNROLL
    for (int dim = 0; dim < padded_dim; dim += 16) {
      RANKSWEEP_UNROLL
      for (int key = 0; key < tile_keys; key += 16) {
        uint32 b[4];
        const Half* row = &keys[key + lane() / 16 * 8 + lane() % 8][dim + lane() / 8 % 2 * 8];
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(b[0]), "=r"(b[1]), "=r"(b[2]), "=r"(b[3])
                     : "r"(shared_address(row))
                     : "memory");
        multiply_add(scores[key / 8], queries_[dim / 16], b[0], b[1]);
        multiply_add(scores[key / 8 + 1], queries_[dim / 16], b[2], b[3]);
      }
    }
  }

  /// sums += weights * values
  RANKSWEEP_INLINE void add_values(Fragment<padded_dim>& sums, const Fragment<tile_keys>& weights,
                                   const Tile& values) const {
    RANKSWEEP_UNROLL
    for (int key = 0; key < tile_keys; key += 16) {
      // Two tiles of sums side by side are laid out just as a left factor is.
      const auto& left = weights[key / 8];
      const auto& right = weights[key / 8 + 1];
      const uint32 a[4]{pack(left[0], left[1]), pack(left[2], left[3]), pack(right[0], right[1]),
                        pack(right[2], right[3])};
      RANKSWEEP_UNROLL
      for (int dim = 0; dim < padded_dim; dim += 16) {
        uint32 b[4];
        const Half* row = &values[key + lane() % 16][dim + lane() / 16 * 8];
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(b[0]), "=r"(b[1]), "=r"(b[2]), "=r"(b[3])
                     : "r"(shared_address(row))
                     : "memory");
        multiply_add(sums[dim / 8], a, b[0], b[1]);
        multiply_add(sums[dim / 8 + 1], a, b[2], b[3]);
      }
    }
  }

  static RANKSWEEP_INLINE void store_pair(Half* to, float first, float second) {
    *reinterpret_cast<uint32*>(to) = pack(first, second);
  }

 private:
  static RANKSWEEP_INLINE uint32 pack(float low, float high) {
    uint32 pair;
    if constexpr (is_same<Half, bf16>) {
      asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    } else {
      asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    }
    return pair;
  }

  static RANKSWEEP_INLINE void multiply_add(float (&c)[4], const uint32 (&a)[4], uint32 b0,
                                            uint32 b1) {
#define MMA(types)                                                                    \
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." types                         \
               ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
               : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])                       \
               : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1))
    if constexpr (is_same<Half, bf16>) {
      MMA("bf16.bf16");
    } else {
      MMA("f16.f16");
    }
#undef MMA
  }

  uint32 queries_[padded_dim / 16][4];
};

class PlainProducts {
 public:
  /// The queries would not fit in registers, so they are read through the L1 cache.
  RANKSWEEP_INLINE PlainProducts(const T* upper, const T* lower) : upper_(upper), lower_(lower) {}

  RANKSWEEP_INLINE void add_scores(Fragment<tile_keys>& scores, const Tile& keys) const {
#pragma unroll 1
    for (int dim = 0; dim < HEAD_DIM; dim += vector_size<T>) {
      const auto upper = bit_cast<Elements<T>>(load_from_row<Packed>(upper_, dim));
      const auto lower = bit_cast<Elements<T>>(load_from_row<Packed>(lower_, dim));
      RANKSWEEP_UNROLL
      for (int j = 0; j < tile_keys / 4; ++j) {
        const T* row = keys[j / 2 * 8 + own_column() + j % 2];
        const auto key = bit_cast<Elements<T>>(load_packed(row + dim, 0));
        RANKSWEEP_UNROLL
        for (int i = 0; i < vector_size<T>; ++i) {
          scores[j / 2][j % 2] += upper.at[i] * key.at[i];
          scores[j / 2][j % 2 + 2] += lower.at[i] * key.at[i];
        }
      }
    }
  }

  RANKSWEEP_INLINE void add_values(Fragment<padded_dim>& sums, const Fragment<tile_keys>& weights,
                                   const Tile& values) const {
    // A row's weights are spread over four threads, which share theirs in turn.
#pragma unroll 1
    for (int holder = 0; holder < 4; ++holder) {
      RANKSWEEP_UNROLL
      for (int j = 0; j < tile_keys / 4; ++j) {
        const float upper = __shfl_sync(~0U, weights[j / 2][j % 2], holder, 4);
        const float lower = __shfl_sync(~0U, weights[j / 2][j % 2 + 2], holder, 4);
        const T* row = values[j / 2 * 8 + 2 * holder + j % 2];
        RANKSWEEP_UNROLL
        for (int dim = 0; dim < padded_dim; dim += 8) {
          const Pair pair = *reinterpret_cast<const Pair*>(row + dim + own_column());
          sums[dim / 8][0] += upper * pair.first;
          sums[dim / 8][1] += upper * pair.second;
          sums[dim / 8][2] += lower * pair.first;
          sums[dim / 8][3] += lower * pair.second;
        }
      }
    }
  }

  static RANKSWEEP_INLINE void store_pair(T* to, float first, float second) {
    *reinterpret_cast<Pair*>(to) = {T(first), T(second)};
  }

 private:
  struct alignas(2 * sizeof(T)) Pair {
    T first;
    T second;
  };

  const T* upper_;
  const T* lower_;
};

RANKSWEEP_INLINE auto make_products(const auto* upper, const auto* lower) {
  if constexpr (sizeof *upper == 2 && __CUDA_ARCH__ >= 800) {
    return TensorCoreProducts(upper, lower);
  } else {
    return PlainProducts(upper, lower);
  }
}
