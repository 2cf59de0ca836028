// Compares every stride-th element from `first` on with the seeded data of the input that has
// `key`.
#include <ranksweep/device/random.h>

#include "moe.h"
#include "sampled_check.h"

using T = DTYPE;

namespace {

RANKSWEEP_INLINE double seeded_element(uint64 key, RowAt at, size_t column) {
  return Random(key, at.rank).element<T>(size_t{HIDDEN} * at.row + column);
}

}  // namespace

RANKSWEEP_KERNEL void check_dispatch(uint64 key, const RowAt* origins, const T* rows, size_t count,
                                     size_t stride, size_t first, Mismatches* mismatches) {
  if (stride > 1) check_written(rows, count, mismatches);
  Comparer compare(mismatches);
  for_each_sample(count, stride, first, [&](size_t index) {
    compare(index, seeded_element(key, origins[index / HIDDEN], index % HIDDEN), rows[index], 0);
  });
}

RANKSWEEP_KERNEL void check_combine(uint64 key, const RowAt* places, const float* weights,
                                    const T* output, size_t count, size_t stride, size_t first,
                                    double epsilon, Mismatches* mismatches) {
  if (stride > 1) check_written(output, count, mismatches);
  Comparer compare(mismatches);
  for_each_sample(count, stride, first, [&](size_t index) {
    const size_t token = index / HIDDEN;
    double expected = 0;
    double magnitude = 0;
    for (size_t k = token * TOP_K; k < (token + 1) * TOP_K; ++k) {
      const double term = weights[k] * seeded_element(key, places[k], index % HIDDEN);
      expected += term;
      magnitude += fabs(term);
    }
    // Each term rounds in fp32, and the sum once to T, which near 0 has steps of up to 2^-24.
    const double error = TOP_K * 0x1p-23 * magnitude + epsilon * fabs(expected) + 0x1p-24;
    compare(index, expected, output[index], error);
  });
}
