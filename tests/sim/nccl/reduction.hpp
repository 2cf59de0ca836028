#pragma once

#include <vector>

#include "tests/sim/nccl/fabric.hpp"

namespace sim::nccl {

std::size_t element_bytes(ncclDataType_t type);

// Combines the parts in order, rounding to the element type at every step, as NCCL's kernels do.
// The result may be one of the parts.
void reduce_parts(const Signature& signature, const std::vector<Bytes>& parts, Bytes result);

}  // namespace sim::nccl
