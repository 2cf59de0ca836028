#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "collectives/control.hpp"
#include "kernels/device.hpp"

namespace ranksweep {

/// A block of one size on every rank of a host, mapped into all of them.
struct PeerMemory {
  /// By rank. Empty if it could not be had; `problem` then says why, alike on all ranks.
  std::vector<std::byte*> blocks;
  std::string problem;
  /// Whether asking for less might work.
  bool lacked_space = false;
  /// Collective, and therefore no destructor. The device must be idle.
  std::function<void()> release = [] {};
};

// Both are collective over ranks that share a host.
PeerMemory allocate_shared_window(const Control& control, std::size_t bytes);
PeerMemory allocate_cuda_ipc(const Control& control, Device& device, std::size_t bytes);

}  // namespace ranksweep
