#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <ranksweep/collective.hpp>
#include <ranksweep/memory_kind.hpp>

#include "kernels/stream.hpp"

namespace ranksweep {

/// One side of a transfer between two ranks.
struct Message {
  int peer;
  std::byte* memory;
  std::size_t bytes;
};

/// What NCCL has told this rank about a communicator. Absent or empty where it has not.
struct CommunicatorFacts {
  /// Hosts that NVLink joins are one node.
  std::optional<int> nodes;
  /// "IB", "Socket", or the name of a plugin.
  std::string network;
  bool lacks_peer_access = false;
  /// The algorithms that may use LL128, such as "Ring". Only its first rank is told.
  std::optional<std::set<std::pair<Collective, std::string>>> ll128_algorithms;
  /// NCCL_PROTO has turned LL128 on, whatever NCCL thinks of the hardware. Known without a log.
  bool forces_ll128 = false;
};

/// The measured library's calls among some ranks. Making and destroying one are collective.
class Communicator {
 public:
  virtual ~Communicator() = default;

  /// The call runs in place if the pointers are laid out so.
  virtual Enqueue prepare(Stream& stream, const CollectiveCall& call, const void* send,
                          void* receive) = 0;
  /// All at once. Messages between two ranks are matched in their order.
  virtual Enqueue prepare_exchange(Stream& stream, std::vector<Message> sends,
                                   std::vector<Message> receives) = 0;
  /// Lets the library fuse the calls, if it can.
  virtual void as_one_group(const std::function<void()>& calls) = 0;
  /// Collective. Registers all of an allocation from `Library::allocate`, or throws. What it
  /// returns undoes that, once the graphs that use the memory are gone.
  virtual std::function<void()> enroll(MemoryKind kind, void* memory, std::size_t bytes) = 0;
  /// Throws if an operation has failed in the background.
  virtual void check_health() = 0;
  /// The ncclComm_t, or a pointer to the MPI_Comm.
  virtual void* native() const = 0;

  CommunicatorFacts facts;
};

}  // namespace ranksweep
