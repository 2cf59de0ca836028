#include "tests/sim/ptx/accessor.hpp"

#include <fmt/format.h>

#include "tests/sim/device/failure.hpp"

namespace sim::ptx {
namespace {

Region shared_region(Block& own, std::uint64_t rank_plus_one) {
  const std::vector<Block*>& cluster = own.cluster->blocks;
  if (rank_plus_one > cluster.size()) return {};
  Block* block = rank_plus_one == 0 ? &own : cluster[rank_plus_one - 1];
  if (block == nullptr) {
    throw Failure(CUDA_ERROR_LAUNCH_FAILED,
                  "an access to the shared memory of a block that has exited");
  }
  return {shared_window + (rank_plus_one << cluster_rank_shift), block->shared.size(),
          block->shared.data(), Place::on_chip};
}

}  // namespace

void Accessor::enter_region(std::uint64_t where, std::size_t bytes, std::size_t alignment) {
  Grid& grid = *warp_.grid;
  const std::uint64_t window = where >> slot_shift << slot_shift;
  lane_stride_ = 0;
  if (window == shared_window) {
    region_ = shared_region(*warp_.block, (where - window) >> cluster_rank_shift);
  } else if (window == workspace_window) {
    region_ = {window, sizeof grid.workspace, reinterpret_cast<std::byte*>(grid.workspace.data()),
               Place::on_chip};
  } else if (window == local_window) {
    region_ = {window, grid.kernel.local_bytes, warp_.local.data(), Place::on_chip};
    lane_stride_ = grid.kernel.local_bytes;
  } else if (window == parameter_window && access_ == Access::load) {
    const auto& frozen = grid.launch.parameters;
    region_ = {window, frozen.size(), const_cast<std::byte*>(frozen.data()), Place::on_chip};
  } else {
    region_ = find_region(where);
    (access_ == Access::load ? warp_.loaded_since_timer : warp_.progressed) = true;
  }
  if (where % alignment != 0) {
    throw Failure(CUDA_ERROR_MISALIGNED_ADDRESS,
                  fmt::format("misaligned access of {} bytes at {:#x}", bytes, where));
  }
  if (!region_.holds(where, bytes)) {
    throw Failure(CUDA_ERROR_ILLEGAL_ADDRESS,
                  fmt::format("out-of-bounds access of {} bytes at {:#x}", bytes, where));
  }
  charged_ = grid.virtual_clock && region_.behind_l2();
  if (region_.place == Place::peer) grid.touched_peer = true;
}

}  // namespace sim::ptx
