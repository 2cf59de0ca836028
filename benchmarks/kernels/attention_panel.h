// Attention on host for as many queries as fill two vectors.
#pragma once

#include <ranksweep/device/vector.h>

using namespace ranksweep::device;
using T = DTYPE;

constexpr int lane_count = vector_size<float>;
constexpr int panel_vectors = 2;
constexpr int panel_queries = panel_vectors * lane_count;
constexpr int tile_keys = 64;

/// One number for each query.
using Column = Lanes[panel_vectors];

/// For exponents up to 0, to within 2e-7 of the result.
RANKSWEEP_INLINE Lanes power_of_two(Lanes exponent) {
  // The floor keeps the result, and its products with the values, clear of slow subnormal numbers.
  exponent = exponent > -100 ? exponent : -100;
  // Adding this leaves the nearest whole number in the last bits.
  constexpr float rounder = 0x1.8p23F;
  const Lanes shifted = exponent + rounder;
  const Lanes rest = exponent - (shifted - rounder);
  Lanes power = rest * 1.5403530e-4F + 1.3333558e-3F;
  for (const float coefficient :
       (float[]){9.6181291e-3F, 5.5504109e-2F, 0.24022651F, 0.69314718F, 1}) {
    power = power * rest + coefficient;
  }
  return bit_cast<Lanes>(bit_cast<Packed>(power) + (bit_cast<Packed>(shifted) << 23));
}

/// to[r] = (Adds ? to[r] : 0) + the sum over i below `depth` of
/// scalars[r * RowStride + i * DepthStride] * columns[i], for each r below `rows`.
template <bool Adds, int RowStride, int DepthStride, int Rows = 6>
RANKSWEEP_INLINE void multiply(Column* to, int rows, const float* scalars, const Column* columns,
                               int depth) {
  // Six rows keep twelve sums in flight, and leave enough of sixteen registers for the factors.
  for (; rows >= Rows; rows -= Rows, to += Rows, scalars += Rows * RowStride) {
    Lanes sums[Rows * panel_vectors];
    RANKSWEEP_UNROLL
    for (int j = 0; j < Rows * panel_vectors; ++j) {
      sums[j] = Adds ? to[j / panel_vectors][j % panel_vectors] : Lanes{};
    }
    for (int i = 0; i < depth; ++i) {
      RANKSWEEP_UNROLL
      for (int j = 0; j < Rows * panel_vectors; ++j) {
        sums[j] += scalars[j / panel_vectors * RowStride + i * DepthStride] *
                   columns[i][j % panel_vectors];
      }
    }
    RANKSWEEP_UNROLL
    for (int j = 0; j < Rows * panel_vectors; ++j)
      to[j / panel_vectors][j % panel_vectors] = sums[j];
  }
  if constexpr (Rows > 1) {
    multiply<Adds, RowStride, DepthStride, Rows == 6 ? 4 : Rows / 2>(to, rows, scalars, columns,
                                                                     depth);
  }
}

class Panel {
 public:
  /// Lanes past `count` repeat the last query, and are not stored.
  void start(const T* rows, int count) {
    const float scale = 1.44269504F / __builtin_sqrtf(HEAD_DIM);
    for (int part = 0; part < panel_vectors; ++part) {
      for (int dim = 0; dim < HEAD_DIM; ++dim) {
        Lanes column;
        RANKSWEEP_UNROLL
        for (int lane = 0; lane < lane_count; ++lane) {
          column[lane] = rows[smaller(part * lane_count + lane, count - 1) * HEAD_DIM + dim];
        }
        queries_[dim][part] = column * scale;
        sums_[dim][part] = Lanes{};
      }
      most_[part] = Lanes{} + masked;
      total_[part] = Lanes{};
    }
  }

  /// Takes in `count` keys. The first query sees `visible` of them, and each later one sees one
  /// more.
  void advance(const float* keys, const float* values, int count, int visible) {
    Column scores[tile_keys];
    multiply<false, HEAD_DIM, 1>(scores, count, keys, queries_, HEAD_DIM);
    for (int part = 0; part < panel_vectors; ++part) {
      Lanes limits;
      for (int lane = 0; lane < lane_count; ++lane)
        limits[lane] = visible + part * lane_count + lane;
      for (int key = visible > 0 ? visible : 0; key < count; ++key) {
        scores[key][part] = limits > float(key) ? scores[key][part] : masked;
      }
      weigh(scores, count, part);
    }
    multiply<true, 1, HEAD_DIM>(sums_, HEAD_DIM, values, scores, count);
  }

  void store(T* rows, int count) {
    for (int part = 0; part < panel_vectors; ++part) {
      const Lanes inverse = 1 / total_[part];
      for (Column& sum : sums_) sum[part] *= inverse;
    }
    for (int query = 0; query < count; ++query) {
      for (int dim = 0; dim < HEAD_DIM; ++dim) {
        rows[query * HEAD_DIM + dim] = T(sums_[dim][query / lane_count][query % lane_count]);
      }
    }
  }

 private:
  static constexpr float masked = -1e30F;

  /// Turns scores into weights, and rescales the earlier sums to the new maximum.
  RANKSWEEP_INLINE void weigh(Column* scores, int count, int part) {
    Lanes most = most_[part];
    for (int key = 0; key < count; ++key)
      most = scores[key][part] > most ? scores[key][part] : most;
    const Lanes decay = power_of_two(most_[part] - most);
    Lanes total = total_[part] * decay;
    for (int key = 0; key < count; ++key) {
      total += scores[key][part] = power_of_two(scores[key][part] - most);
    }
    for (Column& sum : sums_) sum[part] *= decay;
    most_[part] = most;
    total_[part] = total;
  }

  Column queries_[HEAD_DIM];
  Column sums_[HEAD_DIM];
  Column most_;
  Column total_;
};
