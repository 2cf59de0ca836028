#pragma once

#include <atomic>
#include <span>
#include <vector>

#include "tests/sim/nccl/call.hpp"

namespace sim::nccl {

using Bytes = std::span<std::byte>;

struct Message {
  int peer;
  Signature signature;
  Bytes data;
};

// One rank's end of a communicator: a ring buffer in shared memory for each pair of ranks.
class Fabric {
 public:
  static constexpr int max_ranks = 64;

  static ncclUniqueId create();
  // Returns when every rank has joined.
  Fabric(const ncclUniqueId& id, int ranks, int rank, int gpu);
  ~Fabric();
  Fabric(const Fabric&) = delete;
  Fabric& operator=(const Fabric&) = delete;

  int ranks() const { return ranks_; }
  int rank() const { return rank_; }
  // As NCCL counts them: the hosts of an NVLink domain are one node.
  int nodes() const;

  // Moves all the messages together, in order for each peer. Returns early only if aborted.
  void exchange(const std::vector<Message>& sends, const std::vector<Message>& receives);

  void abort();
  bool aborted() const { return aborted_; }

 private:
  struct Seat;
  struct Channel;
  struct Transfer;

  Seat& seat(int rank) const;
  Channel& channel(int from, int to) const;
  std::size_t mapped_bytes() const;
  void check_seats() const;
  bool advance(Transfer& transfer);
  void ring(int rank);

  int ranks_;
  int rank_;
  std::byte* memory_ = nullptr;
  std::atomic<bool> aborted_ = false;
};

}  // namespace sim::nccl
