// Scheduling. Clusters, which are single blocks unless a launch says otherwise, run one at a time.
// The next is admitted early only while one is waiting.

#include "tests/sim/ptx/grid.hpp"

#include <memory>
#include <utility>

#include "tests/sim/device/failure.hpp"
#include "tests/sim/device/waiting.hpp"
#include "tests/sim/ptx/warp.hpp"

namespace sim::ptx {
namespace {

constexpr std::uint64_t hidden_launch_ns = 500;

// Register files are large, so a stream's thread keeps them from one block and launch to the next.
thread_local std::vector<std::unique_ptr<Block>> spare_blocks;

void start_warp(Warp& warp, Grid& grid, Block& block, unsigned index) {
  const unsigned threads = static_cast<unsigned>(block.live_threads) - index * warp_size;
  static_cast<WarpStatus&>(warp) = {.live = threads >= warp_size ? all_lanes : (1U << threads) - 1};
  warp.grid = &grid;
  warp.block = &block;
  warp.index = index;
  warp.constants = grid.kernel.constants.data();
  if (warp.registers.size() < grid.kernel.registers) warp.registers.resize(grid.kernel.registers);
  warp.local.assign(grid.kernel.local_bytes * warp_size, std::byte{poison_byte});
  warp.paths.assign(1, {0, warp.live});
  warp.copies.clear();
}

std::size_t warp_count(const Grid& grid) {
  return (grid.launch.block.volume() + warp_size - 1) / warp_size;
}

std::unique_ptr<Block> start_block(Grid& grid, std::uint64_t index) {
  if (spare_blocks.empty()) spare_blocks.push_back(std::make_unique<Block>());
  auto block = std::move(spare_blocks.back());
  spare_blocks.pop_back();
  block->index = index;
  block->live_threads = static_cast<int>(grid.launch.block.volume());
  block->arrived_threads = block->votes = 0;
  block->shared.assign(grid.kernel.shared_bytes + grid.launch.shared_bytes, std::byte{poison_byte});
  block->random.seed(settings().seed * 7919ULL + index);
  block->order = block->random();
  const auto count = warp_count(grid);
  if (block->warps.size() < count) block->warps.resize(count);
  for (unsigned warp = 0; warp < count; ++warp) start_warp(block->warps[warp], grid, *block, warp);
  return block;
}

void release_barrier(Block& block) {
  block.released_threads = std::exchange(block.arrived_threads, 0);
  block.released_votes = std::exchange(block.votes, 0);
  block.order = block.random();
  for (Warp& warp : block.warps) {
    for (Path& path : warp.paths) path.state = Path::ready;
  }
}

class Scheduler {
 public:
  explicit Scheduler(Grid& grid)
      : grid_(grid),
        capacity_(resident_blocks(grid.kernel, grid.launch, grid.execution.context.sms)) {}

  void run() {
    Backoff backoff;
    std::uint64_t next_cluster = 0;
    const auto clusters = grid_.launch.clusters().volume();
    const auto can_admit = [&] { return next_cluster < clusters && resident_.size() < capacity_; };
    while (next_cluster < clusters || !resident_.empty()) {
      if (can_admit() && (resident_.empty() || !progressed_)) admit(next_cluster++);
      run_round();
      require_no_fault();
      if (progressed_) {
        backoff.reset();
        continue;
      }
      require(yielded_, CUDA_ERROR_LAUNCH_FAILED, "deadlock: threads wait at different barriers");
      if (!can_admit()) backoff.pause();
    }
  }

 private:
  void admit(std::uint64_t index) {
    const Launch& launch = grid_.launch;
    const auto cluster = std::make_shared<Cluster>(Cluster{index});
    for (std::uint64_t rank = 0; rank < launch.cluster.volume(); ++rank) {
      std::uint64_t block_index = 0;
      for (int axis = 2; axis >= 0; --axis) {
        block_index = block_index * launch.grid.along(axis) +
                      launch.clusters().coordinate(index, axis) * launch.cluster.along(axis) +
                      launch.cluster.coordinate(rank, axis);
      }
      Block& block = *resident_.emplace_back(start_block(grid_, block_index));
      block.cluster = cluster;
      block.cluster_rank = rank;
      cluster->blocks.push_back(&block);
    }
  }

  void run_round() {
    progressed_ = yielded_ = false;
    for (auto& block : resident_) {
      run_block(*block);
      if (block->live_threads > 0) continue;
      block->cluster->blocks[block->cluster_rank] = nullptr;
      spare_blocks.push_back(std::move(block));
    }
    std::erase(resident_, nullptr);
  }

  void run_block(Block& block) {
    const auto count = warp_count(grid_);
    const std::size_t stride = (block.order & 0x100) != 0 ? 1 : count - 1;
    for (std::size_t turn = 0; turn < count; ++turn) {
      Warp& warp = block.warps[(block.order + turn * stride) % count];
      if (warp.live == 0) continue;
      warp.run_slice();
      for (const Path& path : warp.paths) yielded_ |= path.state == Path::yielded;
      if (!std::exchange(warp.progressed, false)) continue;
      progressed_ = true;
      if (grid_.touched_peer) maybe_stall();
    }
    if (block.live_threads > 0 && block.arrived_threads == block.live_threads) {
      release_barrier(block);
    }
  }

  // Lets other processes overtake this one now and then, which exposes a missing peer barrier.
  void maybe_stall() {
    thread_local std::minstd_rand random(settings().seed * 7919ULL +
                                         static_cast<unsigned>(grid_.execution.context.gpu));
    if (stalled_ || random() % (8 * warp_count(grid_)) != 0) return;
    stalled_ = true;
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 300));
  }

  Grid& grid_;
  std::uint64_t capacity_;
  std::vector<std::unique_ptr<Block>> resident_;
  bool progressed_ = false;
  bool yielded_ = false;
  bool stalled_ = false;
};

}  // namespace

std::uint64_t resident_blocks(const Kernel& kernel, const Launch& launch, int sms) {
  // As on sm_90, where the driver keeps 1 KiB of each block's shared memory for itself.
  const std::uint64_t warps = (launch.block.volume() + warp_size - 1) / warp_size;
  const std::uint64_t by_shared_memory =
      sm_shared_bytes / (kernel.shared_bytes + launch.shared_bytes + 1024);
  const auto on_one_sm =
      std::min<std::uint64_t>({sm_blocks, sm_threads / warp_size / warps, by_shared_memory});
  const std::uint64_t cluster = launch.cluster.volume();
  return on_one_sm * static_cast<std::uint64_t>(sms) / cluster * cluster;
}

void run_grid(const Kernel& kernel, const Launch& launch, Execution& execution) {
  Grid grid{kernel, launch, execution, settings().virtual_clock};
  Scheduler(grid).run();
  if (launch.programmatic) execution.cost_ns -= hidden_launch_ns;
  execution.cost_ns += grid.longest_timer_ns;
}

}  // namespace sim::ptx
