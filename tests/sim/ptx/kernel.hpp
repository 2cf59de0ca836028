#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "tests/sim/device/memory.hpp"
#include "tests/sim/ptx/source.hpp"

// A kernel, decoded and ready to run.
namespace sim::ptx {

inline constexpr unsigned warp_size = 32;
using LaneMask = std::uint32_t;
inline constexpr LaneMask all_lanes = ~LaneMask{0};

// One register across a warp. Bits above the register's type are arbitrary: readers truncate.
using Row = std::array<std::uint64_t, warp_size>;

// The index of a register, or the complement of the index of a constant.
using Operand = int;
// The register for results that nobody wants. As a guard, it means "always".
inline constexpr Operand sink = 0;

// Generic addresses of on-chip memory, in slots of their own between host and device memory.
inline constexpr std::uint64_t workspace_window = (first_device_slot - 4) << slot_shift;
inline constexpr std::uint64_t shared_window = (first_device_slot - 3) << slot_shift;
inline constexpr std::uint64_t local_window = (first_device_slot - 2) << slot_shift;
inline constexpr std::uint64_t parameter_window = (first_device_slot - 1) << slot_shift;

// Above the offset, a shared address may hold the rank of a block in the cluster, plus one.
inline constexpr int cluster_rank_shift = 24;

struct Warp;
struct Instruction;
using Handler = void (*)(Warp&, const Instruction&);

// A collective instruction waits for the lanes named by its `members` operand.
enum class Flow { next, collective, branch, barrier, exit };

struct Instruction {
  Handler run = nullptr;
  Flow flow = Flow::next;
  Operand guard = sink;
  bool guard_negated = false;
  std::array<Operand, 14> operands{};  // results first, except that stores lead with the address
  Operand members = sink;
  std::size_t target = 0;    // of a branch
  std::uint64_t offset = 0;  // added to the address
  bool shared = false;       // the address is an offset into shared memory
  bool polls = false;        // a load that can see another thread's store
  int mode = 0;              // the handler's own
  Type type;
  Handler inner = nullptr;  // for handlers that wrap another
  std::string text;
};

struct Parameter {
  std::size_t offset;
  std::size_t bytes;
};

struct Kernel {
  std::string name;
  std::vector<Instruction> code;
  std::vector<Row> constants;
  std::vector<Parameter> parameters;
  std::size_t registers = 1;
  std::size_t parameter_bytes = 0;
  std::size_t shared_bytes = 0;
  std::size_t local_bytes = 0;
  Bounds bounds;
};

}  // namespace sim::ptx
