// How attention.cu holds its data: keys and values in shared memory, and results in registers.
#pragma once

#include <ranksweep/device/vector.h>

using namespace ranksweep::device;
using T = DTYPE;

constexpr int block_threads = 128;
constexpr int warp_queries = 16;
constexpr int block_queries = block_threads / 32 * warp_queries;

/// Zeros fill a head up to whole tensor-core tiles.
constexpr int padded_dim = (HEAD_DIM + 15) / 16 * 16;
constexpr int row_bytes = padded_dim * sizeof(T);
/// As many as keep two tiles within the 48 KiB of shared memory that every GPU grants.
constexpr int tile_keys = row_bytes <= 256 ? 64 : row_bytes <= 512 ? 32 : 16;

/// The extra vector puts consecutive rows in different banks.
using Tile = T[tile_keys][padded_dim + vector_size<T>];

/// A warp's 16 rows, as mma lays out its sums. Element [j][2 * half + i] of a thread is in row
/// own_row() + 8 * half and column 8 * j + own_column() + i.
template <int Columns>
using Fragment = float[Columns / 8][4];

RANKSWEEP_INLINE int lane() { return threadIdx.x % 32; }
RANKSWEEP_INLINE int own_row() { return lane() / 4; }
RANKSWEEP_INLINE int own_column() { return lane() % 4 * 2; }

RANKSWEEP_INLINE uint32 shared_address(const T* element) {
  return static_cast<uint32>(__cvta_generic_to_shared(element));
}

/// `Count` elements of a row from `column` on, which is a multiple of it; zeros past its end.
template <typename Vector, int Count = sizeof(Vector) / sizeof(T)>
RANKSWEEP_INLINE Vector load_from_row(const T* row, int column) {
  if constexpr (HEAD_DIM % Count == 0) {
    return column < HEAD_DIM ? *reinterpret_cast<const Vector*>(row + column) : Vector{};
  } else {
    struct {
      T at[Count];
    } elements{};
    RANKSWEEP_UNROLL
    for (int i = 0; i < Count; ++i) {
      if (column + i < HEAD_DIM) elements.at[i] = row[column + i];
    }
    return bit_cast<Vector>(elements);
  }
}

/// Starts to fill a tile from `rows`, of which `count` exist.
RANKSWEEP_INLINE void start_loading(Tile& tile, const T* rows, int count) {
  constexpr int row_vectors = padded_dim / vector_size<T>;
#pragma unroll 4
  for (int i = threadIdx.x; i < tile_keys * row_vectors; i += block_threads) {
    const int row = i / row_vectors;
    const int column = i % row_vectors * vector_size<T>;
#if __CUDA_ARCH__ >= 800
    if (HEAD_DIM % vector_size<T> == 0 && row < count && column < HEAD_DIM) {
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16;"
                   :
                   : "r"(shared_address(&tile[row][column])), "l"(rows + row * HEAD_DIM + column)
                   : "memory");
      continue;
    }
#endif
    *reinterpret_cast<Packed*>(&tile[row][column]) =
        row < count ? load_from_row<Packed>(rows + row * HEAD_DIM, column) : Packed{};
  }
}

/// Afterwards that tile is full, and no thread still reads the other one.
RANKSWEEP_INLINE void finish_loading() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;\ncp.async.wait_group 0;" ::: "memory");
#endif
  __syncthreads();
}
