// out = softmax(q k' / sqrt(HEAD_DIM)) v for each of `matrices` heads, a tile of keys at a time.
//
// Each lane of a vector belongs to one query. The softmax then needs no step across lanes, and
// both products take their keys and values one element at a time, in the order they are stored.
#include "attention_panel.h"

namespace {

/// Queries that pass over the keys together, while a tile is in the cache.
constexpr int block_panels = 8;
constexpr int block_queries = block_panels * panel_queries;

/// `count` rows as fp32: themselves, or a copy in `tile`.
RANKSWEEP_INLINE const float* widened(const T* rows, int count, float* tile) {
  if constexpr (is_same<T, float>) return reinterpret_cast<const float*>(rows);
  for (int i = 0; i < count * HEAD_DIM; ++i) tile[i] = rows[i];
  return tile;
}

/// The queries from `first` up to `end` of one head.
void attend_block(const T* q, const T* k, const T* v, T* out, int first, int end, int seq,
                  bool causal) {
  Panel panels[block_panels];
  const auto for_each_panel = [&](auto body) {
    for (int query = first; query < end; query += panel_queries) {
      body(panels[(query - first) / panel_queries], query, smaller(panel_queries, end - query));
    }
  };
  for_each_panel(
      [&](Panel& panel, size_t query, int count) { panel.start(q + query * HEAD_DIM, count); });

  float key_tile[tile_keys * HEAD_DIM];
  float value_tile[tile_keys * HEAD_DIM];
  const int key_count = causal ? end : seq;
  for (int key = 0; key < key_count; key += tile_keys) {
    const int count = smaller(tile_keys, key_count - key);
    const float* keys = widened(k + size_t(key) * HEAD_DIM, count, key_tile);
    const float* values = widened(v + size_t(key) * HEAD_DIM, count, value_tile);
    for_each_panel([&](Panel& panel, int query, int) {
      const int visible = causal ? query + 1 - key : count;
      const int needed = smaller(count, visible + panel_queries - 1);
      if (needed > 0) panel.advance(keys, values, needed, visible);
    });
  }

  for_each_panel(
      [&](Panel& panel, size_t query, int count) { panel.store(out + query * HEAD_DIM, count); });
}

}  // namespace

RANKSWEEP_KERNEL void attention(const T* q, const T* k, const T* v, T* out, int matrices, int seq,
                                bool causal) {
  for (size_t matrix = 0; matrix < size_t(matrices); ++matrix) {
    const size_t at = matrix * seq * HEAD_DIM;
    for (int first = 0, end = 0; first < seq; first = end) {
      end = first + smaller(block_queries, seq - first);
      attend_block(q + at, k + at, v + at, out + at, first, end, seq, causal);
    }
  }
}
