#pragma once

#include <optional>
#include <string>

#include "collectives/peer_memory.hpp"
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

/// The memory behind all buffers of a launch: one private block and one that peers can reach.
/// Cases take turns in it, since allocating and first touches cost more than most of them run.
class Pool {
 public:
  Pool(const Control& control, Device& device, const Placement& placement)
      : control_(control), device_(device), placement_(placement) {}

  /// Collective. It may move both blocks.
  std::optional<Shortfall> reserve(const Layout& layout);
  /// Collective.
  void release();

  std::byte* address(const Region& region, std::size_t slot, int rank) const;
  std::size_t reserved_bytes() const { return private_bytes_ + peer_bytes_; }

 private:
  std::optional<Shortfall> allocate(std::size_t private_bytes, std::size_t peer_bytes);

  const Control& control_;
  Device& device_;
  const Placement& placement_;

  Memory private_;
  PeerMemory peers_;
  std::size_t private_bytes_ = 0;
  std::size_t peer_bytes_ = 0;
  std::string why_no_peer_access_;
};

}  // namespace ranksweep
