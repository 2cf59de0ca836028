#pragma once

#include <cstddef>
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
};

}  // namespace ranksweep
