#pragma once

#include <ranksweep/ranksweep.hpp>

#include "peer_grids.hpp"

// What the collective benchmarks and all their variants share.
namespace builtin {

namespace rs = ranksweep;

/// Registers a collective with its axes, its checks and the library as its first variant.
rs::Benchmark register_collective(rs::Collective collective, std::string description);

rs::CollectiveCall call_of(rs::Collective collective, const rs::Case& what);
bool is_in_place(const rs::Case& what);

/// The buffers of one call, with their check.
struct CollectiveBuffers {
  CollectiveBuffers(rs::Setup& setup, rs::Collective collective);

  rs::Work work() const;

  rs::CollectiveCall call;
  /// Holds `send`, and in place `receive` too.
  rs::Buffer input;
  rs::Buffer send;
  rs::Buffer receive;
};

/// Why the kernels that include peer_sum.h cannot take this case; empty if they can.
std::string why_no_peer_sum(const rs::Case& what);
rs::KernelChoice peer_sum_kernel(const char* source, const char* entry);

/// For kernels whose blocks wait for each other.
inline unsigned max_waiting_blocks(const rs::Setup& setup) {
  return max_waiting_blocks(setup.sm_count());
}

}  // namespace builtin
