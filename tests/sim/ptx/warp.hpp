#pragma once

#include <bit>
#include <memory>
#include <random>
#include <vector>

#include "tests/sim/ptx/grid.hpp"
#include "tests/sim/ptx/kernel.hpp"

// The state of a running kernel.
namespace sim::ptx {

struct Grid {
  const Kernel& kernel;
  const Launch& launch;
  Execution& execution;
  bool virtual_clock;
  bool touched_peer = false;
  std::uint64_t longest_timer_ns = 0;
  // What the driver gives a cooperative launch for its barrier.
  std::array<std::uint32_t, 2> workspace{};
};

// Lanes of a warp that are at the same instruction.
struct Path {
  enum State { ready, yielded, converging, at_barrier };
  std::size_t pc;
  LaneMask lanes;
  State state = ready;
};

// A cp.async lands only when it is waited for, so a missing wait leaves stale data.
struct PendingCopy {
  unsigned lane;
  std::uint64_t group;
  std::byte* destination;
  std::size_t bytes;
  std::array<std::byte, 16> data;
};

struct Block;

// What is reset for each new warp.
struct WarpStatus {
  LaneMask live = 0;
  LaneMask active = 0;  // in the current instruction
  unsigned loops = 0;
  bool progressed = false;  // since the scheduler last looked
  bool polled = false;      // since the last yield
  bool spinning = false;    // one instruction has polled the same address twice running
  std::array<std::uint64_t, 61> polled_addresses{};  // a prime, for loads at even distances
  bool timer_started = false;
  bool loaded_since_timer = false;
  std::uint64_t timer_ns = 0;
  Row committed_groups{};
  Row cluster_arrivals{};
};

struct Warp : WarpStatus {
  Grid* grid = nullptr;
  Block* block = nullptr;
  unsigned index = 0;
  const Row* constants = nullptr;
  std::vector<Row> registers;
  std::vector<std::byte> local;
  std::vector<Path> paths;
  std::vector<PendingCopy> copies;

  // Runs until every path has exited, yielded or stopped to wait for others.
  void run_slice();
  void note_poll(const Instruction& instruction, std::uint64_t address);

  Row& result(Operand operand) { return registers[static_cast<std::size_t>(operand)]; }
  const Row& source(Operand operand) const {
    return operand >= 0 ? registers[static_cast<std::size_t>(operand)] : constants[~operand];
  }

  template <class Body>
  void for_each_lane(const Body& body) const {
    for (LaneMask rest = active; rest != 0; rest &= rest - 1) {
      body(static_cast<unsigned>(std::countr_zero(rest)));
    }
  }

  // `value` may read the result's register, but only in its own lane.
  template <class Value>
  void write(Operand operand, const Value& value) {
    std::uint64_t* row = result(operand).data();
    if (active != all_lanes) {
      for_each_lane([&](unsigned lane) { row[lane] = value(lane); });
      return;
    }
#pragma omp simd
    for (unsigned lane = 0; lane < warp_size; ++lane) row[lane] = value(lane);
  }

  // The lanes in which a predicate holds.
  LaneMask ballot(Operand predicate) const;
};

struct Cluster {
  std::uint64_t index = 0;
  std::vector<Block*> blocks;  // by rank; null once a block has exited
  std::uint64_t completed_barriers = 0;
};

struct Block {
  std::uint64_t index = 0;
  std::shared_ptr<Cluster> cluster;
  std::uint64_t cluster_rank = 0;
  std::vector<Warp> warps;
  std::vector<std::byte> shared;
  int live_threads = 0;
  int arrived_threads = 0;
  int votes = 0;  // for bar.red, at the barrier being gathered
  int released_votes = 0;
  int released_threads = 0;
  std::minstd_rand random;
  std::uint64_t order = 0;  // decides which warp runs first, and in which direction
};

}  // namespace sim::ptx
