#pragma once

#include <nccl.h>

#include <cstddef>
#include <cstdint>

namespace sim::nccl {

enum class Kind { all_reduce, all_gather, reduce_scatter, broadcast, reduce, send_receive };

// What both ends of a message must agree on.
struct Signature {
  Kind kind;
  ncclDataType_t type;
  std::size_t count;
  ncclRedOp_t op = ncclSum;
  int root = 0;

  bool operator==(const Signature&) const = default;
};

// A send has no output, and a receive has no input.
struct Call {
  Signature signature;
  std::uint64_t input;
  std::uint64_t output;
  int peer = 0;
};

}  // namespace sim::nccl
