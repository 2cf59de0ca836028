// push.cu for CPUs, where stores arrive in order and one flag can head a whole packet.
#include "peer_sum.h"

namespace {

struct Packet {
  static constexpr size_t capacity = 1024 / vector_bytes - 1;

  alignas(vector_bytes) uint32 epoch;
  Packed vectors[capacity];
};

}  // namespace

// A mailbox is [epoch % 2][sender][packet].
RANKSWEEP_KERNEL void push(const T* input, T* output, size_t count, Peers<Packet> mailboxes,
                           uint32* epochs) {
  const uint32 epoch = ++*epochs;
  const size_t vectors = (count + vector_size<T> - 1) / vector_size<T>;
  const size_t packets = (vectors + Packet::capacity - 1) / Packet::capacity;
  const auto packet = [&](int owner, int sender, size_t number) -> Packet& {
    return mailboxes.of[owner][(epoch % 2 * WORLD + sender) * packets + number];
  };
  const auto for_each_vector = [&](size_t number, auto body) {
    const size_t first = number * Packet::capacity;
    for (size_t i = 0; i < smaller(Packet::capacity, vectors - first); ++i) body(i, first + i);
  };

  for (size_t number = 0; number < packets; ++number) {
    for (int peer = 0; peer < WORLD; ++peer) {
      if (peer == mailboxes.rank) continue;
      Packet& outgoing = packet(peer, mailboxes.rank, number);
      for_each_vector(number, [&](size_t i, size_t index) {
        outgoing.vectors[i] = load_packed(input, index, count);
      });
      store_release(&outgoing.epoch, epoch);
    }
  }

  for (size_t number = 0; number < packets; ++number) {
    for (int peer = 0; peer < WORLD; ++peer) {
      if (peer == mailboxes.rank) continue;
      const uint32* flag = &packet(mailboxes.rank, peer, number).epoch;
      for (SpinLimit limit(mailboxes.timeout_ns); load_acquire(flag) != epoch;) limit.tick();
    }
    for_each_vector(number, [&](size_t i, size_t index) {
      const Floats<T> sum = sum_over_ranks([&](int rank) {
        return rank == mailboxes.rank ? load_packed(input, index, count)
                                      : packet(mailboxes.rank, rank, number).vectors[i];
      });
      store_packed(output, index, count, sum.packed());
    });
  }
}
