#pragma once

#include <cstdint>
#include <vector>

#include "tests/sim/device/operation.hpp"
#include "tests/sim/ptx/kernel.hpp"

namespace sim::ptx {

struct Extent {
  std::uint64_t x, y, z;

  std::uint64_t volume() const { return x * y * z; }
  std::uint64_t along(int axis) const { return axis == 0 ? x : axis == 1 ? y : z; }
  std::uint64_t coordinate(std::uint64_t index, int axis) const {
    if (axis == 0) return index < x ? index : index % x;
    return axis == 1 ? index / x % y : index / x / y;
  }
};

struct Launch {
  Extent grid;
  Extent block;
  std::size_t shared_bytes;
  std::vector<std::byte> parameters;
};

// Returns when every thread has exited. Throws a Failure if one faults.
void run_grid(const Kernel& kernel, const Launch& launch, Execution& execution);

}  // namespace sim::ptx
