#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "collectives/control.hpp"
#include "kernels/device.hpp"

namespace ranksweep {

/// One kind of memory: a block of one size on each of some ranks, which all of them can reach.
struct Arena {
  /// By rank. Empty if it could not be had; `problem` then says why, alike on all ranks.
  std::vector<std::byte*> blocks;
  std::string problem;
  /// Whether asking for less might work.
  bool lacked_space = false;
  /// Collective, and therefore no destructor. The device must be idle.
  std::function<void()> release = [] {};
};

// Both are collective over ranks that share a host.
/// All `ranks_on_host` ask for as much at once, in whatever groups.
Arena allocate_shared_window(const Control& control, std::size_t bytes, int ranks_on_host);
Arena allocate_cuda_ipc(const Control& control, Device& device, Stream& stream, std::size_t bytes);

}  // namespace ranksweep
