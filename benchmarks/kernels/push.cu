// Each rank writes its input into every peer's mailbox and sums what arrives in its own. The
// call's epoch travels with the data, so there is no barrier. Mailboxes alternate with the epoch:
// a peer can be one call ahead, but not two, since it needs this rank's data for the next.
#include "peer_sum.h"

namespace {

// NVLink and PCIe deliver 8 bytes at once but promise no more, so each half has its own flag.
__device__ __forceinline__ void post(Packed* slot, uint32 a, uint32 b, uint32 epoch) {
  asm volatile("st.volatile.global.v4.u32 [%0], {%1, %2, %3, %2};" ::"l"(slot), "r"(a), "r"(epoch),
               "r"(b)
               : "memory");
}

__device__ __forceinline__ bool collect(const Packed* slot, uint32& a, uint32& b, uint32 epoch) {
  uint32 first_flag;
  uint32 second_flag;
  asm volatile("ld.volatile.global.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(a), "=r"(first_flag), "=r"(b), "=r"(second_flag)
               : "l"(slot)
               : "memory");
  return (first_flag == epoch) & (second_flag == epoch);
}

}  // namespace

// A mailbox is [epoch % 2][sender][half of the vector][vector]. `epochs` has one for each block.
extern "C" __global__ void __launch_bounds__(256)
    push(const T* input, T* output, size_t count, Peers<Packed> mailboxes, uint32* epochs) {
  const uint32 epoch = epochs[blockIdx.x] + 1;
  const size_t vectors = (count + vector_size<T> - 1) / vector_size<T>;
  const auto offset = [&](int sender, size_t i) {
    return (epoch % 2 * WORLD + sender) * 2 * vectors + i;
  };
  const Packed* own_mailbox = mailboxes.own();

  for_each_index(vectors, [&](size_t i) {
    const Packed own = load_packed(input, i, count);
    RANKSWEEP_UNROLL
    for (int peer = 0; peer < WORLD; ++peer) {
      if (peer == mailboxes.rank) continue;
      Packed* slot = mailboxes.of[peer] + offset(mailboxes.rank, i);
      post(slot, own.x, own.y, epoch);
      post(slot + vectors, own.z, own.w, epoch);
    }

    // All senders are polled together, so that their latencies overlap.
    Packed received[WORLD];
    for (SpinLimit limit(mailboxes.timeout_ns);; limit.tick()) {
      bool complete = true;
      RANKSWEEP_UNROLL
      for (int peer = 0; peer < WORLD; ++peer) {
        Packed& vector = received[peer] = own;
        if (peer == mailboxes.rank) continue;
        const Packed* slot = own_mailbox + offset(peer, i);
        complete &= collect(slot, vector.x, vector.y, epoch);
        complete &= collect(slot + vectors, vector.z, vector.w, epoch);
      }
      if (complete) break;
    }
    store_packed(output, i, count,
                 sum_over_ranks([&](int rank) { return received[rank]; }).packed());
  });

  __syncthreads();
  if (threadIdx.x == 0) epochs[blockIdx.x] = epoch;
}
