#pragma once

#include <algorithm>

#include <ranksweep/device/peers.h>
#include <ranksweep/kernel.hpp>

// The grids of the kernels over peer memory, for a rank that has `sms` SMs.
namespace builtin {

constexpr std::size_t cuda_vector_bytes = 16;

/// Blocks that wait for each other must all be resident, as one on each SM always is. More than 64
/// would add flags to a barrier, and no bandwidth.
inline unsigned max_waiting_blocks(unsigned sms) { return std::min(sms, 64U); }

/// What a kernel's grid may grow to.
struct GridLimits {
  unsigned blocks;
  unsigned threads;
};

constexpr GridLimits usual_shot_limits{64, 512};
constexpr GridLimits usual_push_limits{64, 256};

inline ranksweep::Grid one_shot_grid(std::size_t bytes, unsigned sms,
                                     GridLimits most = usual_shot_limits) {
  return ranksweep::cover(bytes / cuda_vector_bytes, most.threads, std::min(sms, most.blocks));
}

inline ranksweep::Grid two_shot_grid(std::size_t bytes, int ranks, unsigned sms,
                                     GridLimits most = usual_shot_limits) {
  return one_shot_grid(bytes / static_cast<std::size_t>(ranks), sms, most);
}

inline ranksweep::Grid push_grid(std::size_t bytes, unsigned sms,
                                 GridLimits most = usual_push_limits) {
  return one_shot_grid(bytes, sms, most);
}

/// Flags double the data on CUDA; on host they add less, but in whole packets of 1 KiB.
inline std::size_t push_mailbox_bytes(std::size_t bytes, int ranks) {
  return 2 * static_cast<std::size_t>(ranks) * (2 * bytes + 1024);
}

/// A mailbox holds four times this for each rank, and by then `push` has long lost.
constexpr std::size_t max_push_bytes = 256 << 10;

/// A thread for each vector of `bytes`, in up to 16 whole warps.
inline ranksweep::Grid norm_grid(std::size_t blocks, std::size_t bytes) {
  const std::size_t warps = std::clamp<std::size_t>((bytes / cuda_vector_bytes + 31) / 32, 1, 16);
  return {.blocks = {static_cast<unsigned>(blocks)},
          .threads = {static_cast<unsigned>(32 * warps)}};
}

/// Where there are blocks to spare, several take a token, since one SM reads its peers slowly.
inline ranksweep::Grid one_shot_norm_grid(std::size_t tokens, std::size_t token_bytes,
                                          unsigned sms) {
  constexpr std::size_t least_part_bytes = 1024;
  constexpr std::size_t most_parts = 32;
  const std::size_t blocks = max_waiting_blocks(sms);
  const std::size_t parts = std::min({blocks / tokens, token_bytes / least_part_bytes, most_parts});
  if (parts < 2) return norm_grid(std::min(tokens, blocks), token_bytes);
  return norm_grid(tokens * parts, token_bytes / parts);
}

/// Half of this kernel's work is local, and gains from every SM.
inline ranksweep::Grid two_shot_norm_grid(std::size_t tokens, std::size_t token_bytes,
                                          unsigned sms) {
  return norm_grid(std::min<std::size_t>({tokens, sms, ranksweep::device::max_barrier_blocks}),
                   token_bytes);
}

}  // namespace builtin
