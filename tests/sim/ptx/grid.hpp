#pragma once

#include <cstdint>
#include <vector>

#include "tests/sim/device/operation.hpp"
#include "tests/sim/ptx/kernel.hpp"

namespace sim::ptx {

struct Launch {
  Extent grid;
  Extent block;
  std::size_t shared_bytes = 0;
  std::vector<std::byte> parameters;
  Extent cluster{1, 1, 1};
  bool has_clusters = false;
  bool cooperative = false;
  bool programmatic = false;

  Extent clusters() const { return {grid.x / cluster.x, grid.y / cluster.y, grid.z / cluster.z}; }
};

// How many blocks so many SMs hold, in whole clusters. Registers are not counted.
std::uint64_t resident_blocks(const Kernel& kernel, const Launch& launch, int sms);

// Returns when every thread has exited. Throws a Failure if one faults.
void run_grid(const Kernel& kernel, const Launch& launch, Execution& execution);

}  // namespace sim::ptx
