#pragma once

#include <optional>
#include <string>

#include "collectives/arena.hpp"
#include "worker/resources/groups.hpp"
#include "worker/resources/layout.hpp"
#include "worker/resources/placement.hpp"

namespace ranksweep {

/// Why memory could not be had; the same on all ranks.
struct Shortfall {
  std::string reason;
  /// Variants that use no peer memory are not affected.
  bool of_peer_memory = false;
  bool less_might_do = true;
};

/// The memory behind all buffers of a launch: an arena for each kind. Cases take turns in it, since
/// allocating and first touches cost more than most of them run.
class Pool {
 public:
  Pool(const Control& job, Device& device, Stream& stream, Library& library,
       const Placement& placement)
      : job_(job), device_(device), stream_(stream), library_(library), placement_(placement) {}

  /// Buffers of this many bytes will come, so an arena that must grow is made large enough.
  void expect(MemoryKind kind, std::size_t bytes) { expected_[kind] = bytes; }
  /// Collective. Makes room for the layout, which may move all arenas. Peer memory is mapped within
  /// `peers`, which share a host; null if the layout has none.
  std::optional<Shortfall> reserve(const Layout& layout, RankGroup* peers);
  /// Collective. Registers an arena with a communicator, until it moves. Returns why that failed;
  /// what has failed once is not tried again.
  std::string enroll(MemoryKind kind, Communicator& communicator);
  /// Collective. Frees all arenas.
  void release();

  /// `rank` is by its number in the job.
  std::byte* address(const Region& region, std::size_t slot, int rank) const;
  std::size_t reserved_bytes() const { return total(bytes_); }

 private:
  struct Enrollment {
    MemoryKind kind;
    const Communicator* communicator;
    std::string error = {};
    std::function<void()> undo = [] {};
  };

  std::optional<Shortfall> allocate(const BytesByKind& wanted);
  Arena allocate(MemoryKind kind, std::size_t bytes);

  const Control& job_;
  Device& device_;
  Stream& stream_;
  Library& library_;
  const Placement& placement_;

  RankGroup* peers_ = nullptr;
  std::map<MemoryKind, Arena> arenas_;
  BytesByKind bytes_;
  BytesByKind expected_;
  std::vector<Enrollment> enrollments_;
};

}  // namespace ranksweep
