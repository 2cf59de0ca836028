#pragma once

#include <vector>

#include "tests/sim/device/operation.hpp"
#include "tests/sim/nccl/fabric.hpp"

// What runs on the stream. Both block until the peers have done their part.
namespace sim::nccl {

void run_collective(Fabric& fabric, const Call& call, Execution& execution);
void run_sends_and_receives(Fabric& fabric, const std::vector<Call>& calls, Execution& execution);

}  // namespace sim::nccl
