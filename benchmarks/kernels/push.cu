// Each rank writes its input into every peer's mailbox and sums what arrives in its own. The
// call's epoch travels with the data, so there is no barrier. Mailboxes alternate with the epoch:
// a peer can be one call ahead, but not two, since it needs this rank's data for the next.
#include "peer_sum.h"

namespace {

// Only 8 bytes are sure to arrive together, so each half has its own flag. To PTX, the elements of
// a vector are separate accesses: a flag and its data must be one element.
__device__ __forceinline__ void post(Packed* slot, uint32 a, uint32 b, uint32 epoch) {
  const uint64 flag = uint64{epoch} << 32;
  asm volatile("st.relaxed.sys.global.v2.b64 [%0], {%1, %2};" ::"l"(slot), "l"(flag | a),
               "l"(flag | b)
               : "memory");
}

__device__ __forceinline__ bool collect(const Packed* slot, uint32& a, uint32& b, uint32 epoch) {
  uint64 first;
  uint64 second;
  asm volatile("ld.relaxed.sys.global.v2.b64 {%0, %1}, [%2];"
               : "=l"(first), "=l"(second)
               : "l"(slot)
               : "memory");
  a = static_cast<uint32>(first);
  b = static_cast<uint32>(second);
  return (static_cast<uint32>(first >> 32) == epoch) & (static_cast<uint32>(second >> 32) == epoch);
}

}  // namespace

// A mailbox is [epoch % 2][sender][half of the vector][vector]. `epochs` has one for each block.
RANKSWEEP_KERNEL void RANKSWEEP_LAUNCH_BOUNDS(256)
    push(const T* input, T* output, size_t count, Peers<Packed> mailboxes, uint32* epochs) {
  const uint32 epoch = epochs[blockIdx.x] + 1;
  const size_t vectors = (count + vector_size<T> - 1) / vector_size<T>;
  const auto offset = [&](int sender, size_t i) {
    return (epoch % 2 * WORLD + sender) * 2 * vectors + i;
  };
  const Packed* own_mailbox = mailboxes.own();

  // All is sent before anything is awaited, so that any grid needs one trip.
  for_each_index(vectors, [&](size_t i) {
    const Packed own = load_packed(input, i, count);
    RANKSWEEP_UNROLL
    for (int peer = 0; peer < WORLD; ++peer) {
      if (peer == mailboxes.rank) continue;
      Packed* slot = mailboxes.of[peer] + offset(mailboxes.rank, i);
      post(slot, own.x, own.y, epoch);
      post(slot + vectors, own.z, own.w, epoch);
    }
  });

  for_each_index(vectors, [&](size_t i) {
    const Packed own = load_packed(input, i, count);
    // All senders are polled together, so that their latencies overlap. That includes this rank's
    // own empty slot, since a branch round it would make each load wait for the one before.
    Packed received[WORLD];
    for (SpinLimit limit(mailboxes.timeout_ns);; limit.tick()) {
      bool complete = true;
      RANKSWEEP_UNROLL
      for (int peer = 0; peer < WORLD; ++peer) {
        Packed& vector = received[peer];
        const Packed* slot = own_mailbox + offset(peer, i);
        const bool has_arrived = collect(slot, vector.x, vector.y, epoch) &
                                 collect(slot + vectors, vector.z, vector.w, epoch);
        complete &= has_arrived | (peer == mailboxes.rank);
      }
      if (complete) break;
    }
    const Floats<T> sum = sum_over_ranks(
        [&](int rank) { return rank == mailboxes.rank ? Packed(own) : Packed(received[rank]); });
    store_packed(output, i, count, sum.packed());
  });

  __syncthreads();
  if (threadIdx.x == 0) epochs[blockIdx.x] = epoch;
}
