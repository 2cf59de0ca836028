// Kernels whose behaviour shows what the worker did.
#include <ranksweep/device/mismatches.h>
#include <ranksweep/device/peers.h>
#include <ranksweep/device/random.h>

using namespace ranksweep::device;

/// Copies until it has been called `good_calls` times, and then leaves the output alone.
RANKSWEEP_KERNEL void copy_for_a_while(const float* in, float* out, size_t count, int* calls,
                                       int good_calls) {
  if ((*calls)++ >= good_calls) return;
  for (size_t i = 0; i < count; ++i) out[i] = in[i];
}

RANKSWEEP_KERNEL void copy_with_error(const float* in, float* out, size_t count, size_t at,
                                      float error) {
  for_each_index(count, [=](size_t i) { out[i] = in[i] + (i == at ? error : 0); });
}

RANKSWEEP_KERNEL void count_and_spin(int* calls, uint64 first_ns, uint64 later_ns) {
  const uint64 duration = (*calls)++ == 0 ? first_ns : later_ns;
  const uint64 start = now_ns();
  while (now_ns() - start < duration) {
  }
}

RANKSWEEP_KERNEL void double_in_place(float* values, size_t count) {
  for_each_index(count, [=](size_t i) { values[i] *= 2; });
}

RANKSWEEP_KERNEL void fill_with(float* values, size_t count, float value) {
  for_each_index(count, [=](size_t i) { values[i] = value; });
}

RANKSWEEP_KERNEL void compare_copy(const float* in, const float* out, size_t count, float tolerance,
                                   Mismatches* mismatches) {
  Comparer compare(mismatches);
  for_each_index(count, [&](size_t i) { compare(i, in[i], out[i], tolerance); });
}

RANKSWEEP_KERNEL void fill_seeded(float* values, size_t count, uint64 key, int rank) {
  for_each_index(count, [=](size_t i) { values[i] = Random(key, rank).element<float>(i) / 1024; });
}

RANKSWEEP_KERNEL void meet_unless(bool skips, Barrier barrier) {
  if (!skips) await_peers(barrier);
}

RANKSWEEP_KERNEL void sum_peers(Peers<float> inputs, float* out, size_t count, Barrier barrier) {
  await_peers(barrier);
  for_each_index(count, [&](size_t i) {
    out[i] = 0;
    for (int peer = 0; peer < inputs.size; ++peer) out[i] += inputs.of[peer][i];
  });
  await_peers(barrier);
}

RANKSWEEP_KERNEL void spin_for(uint64 ns) {
  for (const uint64 start = now_ns(); now_ns() - start < ns;) {
  }
}
