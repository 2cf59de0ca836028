// An all-reduce that needs three barriers, with one fault of choice. It runs as one block.
#include <ranksweep/device/element.h>
#include <ranksweep/device/peers.h>

#include "mutants.h"

using namespace ranksweep::device;
using T = DTYPE;

RANKSWEEP_KERNEL void mutant(Peers<float> inputs, Peers<T> staged, T* output, float* first_input,
                             size_t count, float scale, Mutation fault, Barrier barrier) {
  using M = Mutation;
  const int ranks = inputs.size;
  // This is why it needs the exit barrier: a peer may still be reading in the call before.
  for_each_index(count, [&](size_t i) { staged.own()[i] = T(0.F); });
  if (fault != M::no_entry_barrier) await_peers(barrier);
  const bool is_first_call = first_input[0] == 0;
  for_each_index(count + (fault == M::past_scratch), [&](size_t i) {
    float value = inputs.of[(inputs.rank + 1) % ranks][i];
    if (is_first_call && i < count) first_input[1 + i] = value;
    if (fault == M::stale_input) value = first_input[1 + i];
    staged.own()[i] = T(value * scale);
  });
  if (fault != M::no_middle_barrier) sync_peers(barrier);

  for_each_index(count, [&](size_t i) {
    const size_t from = fault == M::shifted ? (i + 1) % count : i;
    float sum = fault == M::doubled_rank ? float(staged.of[0][from]) : 0;
    for (int rank = fault == M::dropped_rank; rank < ranks; ++rank) sum += staged.of[rank][from];
    const T result(fault == M::zeros ? 0 : fault == M::mean_for_sum ? sum / ranks : sum);
    const bool skips = fault == M::writes_nothing || (fault == M::skips_first && i == 0) ||
                       (fault == M::skips_last && i == count - 1) ||
                       (fault == M::stale_output && !is_first_call);
    if (!skips) output[i] = result;
    if (i != 0) return;
    if (fault == M::before_start) output[-1] = result;
    if (fault == M::past_end) output[count] = result;
    if (fault == M::clobbered_input) inputs.own()[count / 2] = 0;
  });
  if (fault != M::no_exit_barrier) await_peers(barrier);
  if (fault == M::stale_input || fault == M::stale_output) first_input[0] = 1;
}

// A sum through scratch buffers, with no exit barrier. It is right only if it waits on entry.
RANKSWEEP_KERNEL void staged_sum(const float* input, Peers<float> staged, float* output,
                                 size_t count, bool waits_on_entry, Barrier barrier) {
  if (waits_on_entry) await_peers(barrier);
  for_each_index(count, [&](size_t i) { staged.own()[i] = input[i]; });
  sync_peers(barrier);
  for_each_index(count, [&](size_t i) {
    float sum = 0;
    for (int rank = 0; rank < staged.size; ++rank) sum += staged.of[rank][i];
    output[i] = sum;
  });
}

// A copy through the next rank's scratch buffer, which no other rank uses. It needs no barrier.
RANKSWEEP_KERNEL void round_trip(const float* input, Peers<float> inboxes, float* output,
                                 size_t count) {
  float* row = inboxes.of[(inboxes.rank + 1) % inboxes.size];
  for_each_index(count, [&](size_t i) { row[i] = input[i]; });
  for_each_index(count, [&](size_t i) { output[i] = row[i]; });
}
