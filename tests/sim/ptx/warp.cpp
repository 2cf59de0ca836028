// Divergence. The path at the lowest address runs first, which brings lanes back together after a
// branch. A path that spins yields, so the others make progress as they do on real hardware.

#include "tests/sim/ptx/warp.hpp"

#include <fmt/format.h>

#include "tests/sim/device/failure.hpp"

namespace sim::ptx {
namespace {

constexpr unsigned loops_between_yields = 1024;

void merge_paths(std::vector<Path>& paths) {
  for (auto first = paths.begin(); first != paths.end(); ++first) {
    if (first->lanes == 0 || first->state == Path::at_barrier) continue;
    for (auto second = first + 1; second != paths.end(); ++second) {
      if (second->pc != first->pc || second->lanes == 0 || second->state == Path::at_barrier) {
        continue;
      }
      first->lanes |= second->lanes;
      first->state = Path::ready;
      second->lanes = 0;
    }
  }
  std::erase_if(paths, [](const Path& path) { return path.lanes == 0; });
}

Path* next_path(std::vector<Path>& paths) {
  merge_paths(paths);
  Path* lowest = nullptr;
  for (Path& path : paths) {
    if (path.state == Path::ready && (lowest == nullptr || path.pc < lowest->pc)) lowest = &path;
  }
  return lowest;
}

Path::State state_after_loop(Warp& warp) {
  if (!warp.spinning && ++warp.loops % loops_between_yields != 0) return Path::ready;
  if (!warp.polled) warp.progressed = true;
  warp.spinning = warp.polled = false;
  return Path::yielded;
}

// Sends the active lanes elsewhere, and the rest of the path on to the next instruction.
void divert(Warp& warp, Path& path, std::size_t pc, Path::State state) {
  const Path diverted{pc, warp.active, state};
  if (warp.active == path.lanes) {
    path = diverted;
    return;
  }
  path.lanes &= ~warp.active;
  ++path.pc;
  warp.paths.push_back(diverted);
}

void exit_lanes(Warp& warp, Path& path) {
  warp.live &= ~warp.active;
  warp.block->live_threads -= std::popcount(warp.active);
  warp.progressed = true;
  path.lanes &= ~warp.active;
  ++path.pc;
  for (Path& other : warp.paths) {
    if (other.state == Path::converging) other.state = Path::ready;
  }
}

void run_collective(Warp& warp, Path& path, const Instruction& instruction) {
  const Row& members = warp.source(instruction.members);
  LaneMask needed = 0;
  warp.for_each_lane([&](unsigned lane) { needed |= static_cast<LaneMask>(members[lane]); });
  if ((needed & warp.live & ~path.lanes) != 0) {
    path.state = Path::converging;
    return;
  }
  if (instruction.run != nullptr) instruction.run(warp, instruction);
  ++path.pc;
}

void change_flow(Warp& warp, Path& path, const Instruction& instruction) {
  switch (instruction.flow) {
    case Flow::branch:
      divert(warp, path, instruction.target,
             instruction.target <= path.pc ? state_after_loop(warp) : Path::ready);
      break;
    case Flow::barrier:
      warp.block->arrived_threads += std::popcount(warp.active);
      warp.progressed = true;
      warp.spinning = false;
      divert(warp, path, path.pc + 1, Path::at_barrier);
      break;
    case Flow::exit: exit_lanes(warp, path); break;
    default: run_collective(warp, path, instruction);
  }
}

// Runs straight-line code, up to a change of flow or to where another path is waiting.
void run_path(Warp& warp, Path& path) {
  const std::vector<Instruction>& code = warp.grid->kernel.code;
  std::size_t meeting = code.size();
  for (const Path& other : warp.paths) {
    if (other.pc > path.pc) meeting = std::min(meeting, other.pc);
  }
  for (; path.pc != meeting; ++path.pc) {
    const Instruction& instruction = code[path.pc];
    warp.active = path.lanes;
    if (instruction.guard != sink) {
      warp.active &= warp.ballot(instruction.guard) ^ (instruction.guard_negated ? all_lanes : 0);
      if (warp.active == 0) continue;
    }
    if (instruction.flow != Flow::next) {
      change_flow(warp, path, instruction);
      return;
    }
    instruction.run(warp, instruction);
  }
}

}  // namespace

void Warp::run_slice() {
  for (Path& path : paths) {
    if (path.state == Path::yielded) path.state = Path::ready;
  }
  while (Path* path = next_path(paths)) {
    try {
      run_path(*this, *path);
    } catch (const Failure& failure) {
      throw Failure(failure.code,
                    fmt::format("{} (block {}, warp {}, at `{}`)", failure.what(), block->index,
                                index, grid->kernel.code[path->pc].text));
    }
  }
}

void Warp::note_poll(const Instruction& instruction, std::uint64_t address) {
  const auto pc = static_cast<std::size_t>(&instruction - grid->kernel.code.data());
  std::uint64_t& previous = polled_addresses[pc % polled_addresses.size()];
  if (previous == address) spinning = true;
  previous = address;
  polled = true;
}

LaneMask Warp::ballot(Operand predicate) const {
  const Row& row = source(predicate);
  LaneMask lanes = 0;
#pragma GCC unroll 32
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    lanes |= static_cast<LaneMask>(row[lane] & 1) << lane;
  }
  return lanes;
}

}  // namespace sim::ptx
