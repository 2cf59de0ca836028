#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "tests/sim/device/context.hpp"

namespace sim {

// One run of one operation: its way to memory, and what it costs on the virtual clock.
struct Execution {
  Context& context;
  std::uint64_t start_ns;
  std::uint64_t cost_ns = 1000;

  // Bounds-checks a range and charges for it.
  std::byte* access(std::uint64_t address, std::size_t bytes);
  // Charges for a range of device memory.
  void touch(std::uint64_t address, std::size_t bytes);
};

enum class OperationKind {
  kernel,
  copy_to_device,
  copy_to_host,
  copy_on_device,
  memset,
  host_function
};

// Addresses are resolved when it runs, so a graph that outlives its buffers faults.
struct Operation {
  OperationKind kind;
  std::string name;
  std::size_t bytes;
  std::function<void(Execution&)> run;
};

Operation device_copy(std::uint64_t destination, std::uint64_t source, std::size_t bytes);

// A kernel whose code cannot run here. It takes its time, and touches no memory.
Operation opaque_kernel(std::string name);

// A finished operation, as a profiler sees it.
struct Activity {
  const Operation& operation;
  CUdevice device;
  std::uint64_t start_ns;
  std::uint64_t end_ns;
  std::uint64_t graph_node;  // zero outside a graph
};

using Tracer = void (*)(const Activity&);
inline std::atomic<Tracer> tracer = nullptr;

}  // namespace sim
