// What one rank does between two calls: it checks the last one's sums, and writes the next one's
// inputs at once, so that a peer that still reads the old ones gets a wrong sum.
#include <ranksweep/device/mismatches.h>
#include <ranksweep/device/random.h>

using namespace ranksweep::device;
using T = DTYPE;

namespace {

/// Four bits of `bits` for each rank. Sums of such numbers are exact in every type.
RANKSWEEP_INLINE float value_of(uint32 bits, int rank) {
  return static_cast<float>(static_cast<int>(bits >> 4 * rank & 15) - 8);
}

}  // namespace

// `calls` counts for each block, since an argument would be frozen in a graph. `residual` is added
// to the sums unless it is null.
RANKSWEEP_KERNEL void next_call(T* input, const T* sums, const T* residual, size_t count, int rank,
                                uint32* calls, Mismatches* mismatches) {
  const uint32 call = calls[blockIdx.x];
  const Random last(call, 0);
  const Random next(call + 1, 0);
  // Now and then a rank is late, by more than a call takes.
  if (const uint32 dice = next.bits(count + rank); dice % 8 == 0) {
    for (const uint64 start = now_ns(); now_ns() - start < (dice >> 18);) {
    }
  }
  for_each_index(count, [&](size_t i) {
    input[i] = T(value_of(next.bits(i), rank));
    if (call == 0) return;
    float expected = residual != nullptr ? static_cast<float>(residual[i]) : 0;
    for (int peer = 0; peer < WORLD; ++peer) expected += value_of(last.bits(i), peer);
    if (const float got = sums[i]; got != expected) mismatches->add(i, expected, got);
  });
  __syncthreads();
  if (threadIdx.x == 0) calls[blockIdx.x] = call + 1;
}
