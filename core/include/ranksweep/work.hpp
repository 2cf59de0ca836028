#pragma once

#include <cstddef>

namespace ranksweep {

/// What one operation does. Each field that is set gives a rate.
struct Work {
  /// The size of a collective: algbw_gb_per_s, and busbw_gb_per_s with `bus_factor`.
  std::size_t bytes = 0;
  double bus_factor = 0;
  /// Bytes read plus bytes written by one rank: memory_gb_per_s.
  std::size_t memory_bytes = 0;
  /// These three are over all ranks.
  double flops = 0;
  std::size_t tokens = 0;
  std::size_t elements = 0;
};

}  // namespace ranksweep
