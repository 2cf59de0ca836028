#pragma once

#include <functional>
#include <string>
#include <variant>
#include <vector>

#include <ranksweep/setup.hpp>
#include <ranksweep/workload.hpp>

#include "kernels/device.hpp"

// What user code has asked for, as plain data.
namespace ranksweep {

/// Thrown by a set-up that cannot run its case. No std::exception, so that a user's own `catch`
/// does not turn it into an error.
struct Skip {
  std::string reason;
};

enum class Role { input, output, in_place, scratch, persistent, barrier };

constexpr bool rotates(Role role) { return role <= Role::in_place; }
constexpr bool is_filled(Role role) { return role == Role::input || role == Role::in_place; }
constexpr bool is_result(Role role) { return role == Role::output || role == Role::in_place; }

struct DeclaredBuffer {
  Buffer whole;
  Role role;
  Shape shape;
  bool is_peer_visible = false;
  std::vector<std::byte> content = {};
  Setup::Fill timed_fill = {};
  Setup::Fill check_fill = {};
};

struct Expectation {
  Buffer buffer;
  Setup::Elements elements;
  Tolerance tolerance;
};

struct KernelCheck {
  Setup::CheckKernels kernels;
  Buffer mismatches;
};

struct Declarations {
  int rank = 0;
  int world_size = 0;
  std::uint64_t seed = 0;
  std::function<LoadedKernel&(const KernelSpec&)> load_kernel;

  std::vector<DeclaredBuffer> buffers;
  std::vector<Expectation> expectations;
  std::vector<Buffer> identical;
  std::vector<KernelCheck> kernel_checks;

  Buffer declare(Role role, DataType type, const Shape& shape);
  Inputs inputs(int round, std::size_t slot) const { return {seed, rank, world_size, round, slot}; }
};

struct LaunchOperation {
  LoadedKernel* kernel;
  Grid grid;
  std::vector<detail::Argument> arguments;
};

struct CollectiveOperation {
  CollectiveCall call;
  Buffer send;
  Buffer receive;
};

struct CopyOperation {
  Buffer from;
  Buffer to;
};

struct ZeroOperation {
  Buffer buffer;
};

struct Operation {
  std::variant<LaunchOperation, CollectiveOperation, CopyOperation, ZeroOperation, NativeHook> what;
  /// Describes an operation that all ranks must take part in; empty for any other.
  std::string sync_point = {};
};

struct Recording {
  Declarations& declarations;
  std::vector<Operation> operations = {};
};

/// What `steps` records. Buffers that it passes as `peers` are marked in `declarations`.
std::vector<Operation> record(Declarations& declarations, const std::function<void(Step&)>& steps);

}  // namespace ranksweep
