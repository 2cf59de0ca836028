#include <ranksweep/device/mismatches.h>
#include <ranksweep/device/peers.h>
#include <ranksweep/device/random.h>

#include "scaled.h"

using namespace ranksweep::device;

RANKSWEEP_KERNEL void scale(float* values, size_t count) {
  for_each_index(count, [&](size_t i) { values[i] = scaled(values[i]); });
}

RANKSWEEP_KERNEL void peer_sum(Peers<float> inputs, float* sums, size_t count, Barrier barrier) {
  await_peers(barrier);
  for_each_index(count, [&](size_t i) {
    float sum = 0;
    for (int rank = 0; rank < WORLD; ++rank) sum += inputs.of[rank][i];
    sums[i] = sum;
  });
  await_peers(barrier);
}

RANKSWEEP_KERNEL void fill_digits(float* values, size_t count, uint64 key, int rank) {
  const Random random(key, rank);
  for_each_index(count, [&](size_t i) { values[i] = static_cast<float>(1 + random.bits(i) % 9); });
}

RANKSWEEP_KERNEL void check_digits(const float* values, size_t count, uint64 key, int rank,
                                   Mismatches* mismatches) {
  const Random random(key, rank);
  for_each_index(count, [&](size_t i) {
    const float expected = scaled(static_cast<float>(1 + random.bits(i) % 9));
    if (!is_close(values[i], expected, 0.0F)) mismatches->add(i, expected, values[i]);
  });
}
