#pragma once

#include <ranksweep/ranksweep.hpp>

#include "peer_grids.hpp"

// What the collective benchmarks and all their variants share.
namespace builtin {

namespace rs = ranksweep;

// Each of these registers a benchmark with all that the one before gives, and more.
/// The kernels that check `CollectiveBuffers` and `expect_blocks`. Without a "dtype", in bytes.
rs::Benchmark register_with_pattern(std::string name, std::string description);
/// The axes "bytes" and "dtype".
rs::Benchmark register_sized(std::string name, rs::Collective collective, std::string description);
/// The collective's other axes, its rounding and its skips.
rs::Benchmark register_cases(std::string name, rs::Collective collective, std::string description);
/// The collective's own name, and the library as the first variant.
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

/// The library's call on such buffers.
rs::Workload library_workload(rs::Setup& setup, rs::Collective collective,
                              rs::MemoryKind memory = rs::MemoryKind::local);

struct Block {
  rs::BlockSource source;
  std::size_t count;
};

/// Checks that `receive` holds these blocks of the ranks' `send`, which is a whole input.
void expect_blocks(rs::Setup& setup, rs::Buffer send, rs::Buffer receive,
                   const std::vector<Block>& blocks);

/// Why the kernels that include peer_sum.h cannot take this case; empty if they can.
std::string why_no_peer_sum(const rs::Case& what);
rs::KernelChoice peer_sum_kernel(const char* source, const char* entry);

}  // namespace builtin
