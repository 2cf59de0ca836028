#pragma once

#include <algorithm>

#include <ranksweep/kernel.hpp>

// The grids of the kernels over peer memory, for a rank that has `sms` SMs.
namespace builtin {

constexpr std::size_t cuda_vector_bytes = 16;

/// Blocks that wait for each other must all be resident, as one on each SM always is. More than 64
/// would add flags to a barrier, and no bandwidth.
inline unsigned max_waiting_blocks(unsigned sms) { return std::min(sms, 64U); }

inline ranksweep::Grid one_shot_grid(std::size_t bytes, unsigned sms) {
  return ranksweep::cover(bytes / cuda_vector_bytes, 512, max_waiting_blocks(sms));
}

inline ranksweep::Grid two_shot_grid(std::size_t bytes, int ranks, unsigned sms) {
  return one_shot_grid(bytes / static_cast<std::size_t>(ranks), sms);
}

inline ranksweep::Grid push_grid(std::size_t bytes, unsigned sms) {
  return ranksweep::cover(bytes / cuda_vector_bytes, 256, max_waiting_blocks(sms));
}

}  // namespace builtin
