// What the kernels of train_step and the code that launches and checks them must agree on.
#pragma once

#include <ranksweep/device/random.h>

namespace language_model {

using ranksweep::device::size_t;

constexpr size_t vocabulary = 256;
/// How many bytes a prediction sees.
constexpr size_t window = 4;
constexpr size_t embedding_width = 32;
constexpr size_t width = window * embedding_width;
constexpr size_t hidden = 4 * width;

RANKSWEEP_INLINE float initial_weight(ranksweep::device::uint64 seed, size_t index) {
  return ranksweep::device::Random(seed, 0).normal(index);
}

/// The text of a check repeats a short phrase, so that a batch of any size holds few distinct
/// examples, and the reference can afford them all.
RANKSWEEP_INLINE ranksweep::device::uint8 check_byte(ranksweep::device::uint64 key, int rank,
                                                     size_t index) {
  constexpr size_t phrase_length = 11;
  return ranksweep::device::Random(key, rank).bits(index % phrase_length) & 0xff;
}

}  // namespace language_model
