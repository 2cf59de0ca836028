// All of a training step but its matrix products. `text` holds sequences of ctx + 1 bytes, and each
// byte but the last is a token.
#include "language_model.h"

using namespace ranksweep::device;
using namespace language_model;

namespace {

#ifdef __CUDACC__

constexpr int lanes = 32;

RANKSWEEP_INLINE void add_to(float& sum, float term) { atomicAdd(&sum, term); }

template <typename Combine>
RANKSWEEP_INLINE float over_lanes(float own, Combine combine) {
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    own = combine(own, __shfl_xor_sync(~0U, own, distance));
  }
  return own;
}

#else

constexpr int lanes = 1;

RANKSWEEP_INLINE void add_to(float& sum, float term) { sum += term; }
RANKSWEEP_INLINE float over_lanes(float own, auto) { return own; }

extern "C" float expf(float);
extern "C" float logf(float);
RANKSWEEP_INLINE float fabsf(float value) { return __builtin_fabsf(value); }

#endif

/// Calls `body(i, weight)` for each element of the embedded tokens that comes from a weight, and
/// `padding(i)` for those that lie before the start of their sequence.
template <typename Body, typename Padding>
RANKSWEEP_INLINE void for_each_embedded(const uint8* text, size_t tokens, size_t ctx, Body body,
                                        Padding padding) {
  for_each_index(tokens * window * lanes, [&](size_t thread) {
    const size_t part = thread / lanes;
    const size_t token = part / window;
    const size_t back = part % window;
    const bool exists = back <= token % ctx;
    const size_t row = exists ? text[token + token / ctx - back] : 0;
    for (size_t i = thread % lanes; i < embedding_width; i += lanes) {
      if (exists) {
        body(part * embedding_width + i, row * embedding_width + i);
      } else {
        padding(part * embedding_width + i);
      }
    }
  });
}

}  // namespace

RANKSWEEP_KERNEL void embed(const uint8* text, const float* embedding, float* x, size_t tokens,
                            size_t ctx) {
  for_each_embedded(
      text, tokens, ctx, [&](size_t i, size_t weight) { x[i] = embedding[weight]; },
      [&](size_t i) { x[i] = 0; });
}

/// Adds to `gradient`.
RANKSWEEP_KERNEL void embed_backward(const uint8* text, const float* x_gradient, float* gradient,
                                     size_t tokens, size_t ctx) {
  for_each_embedded(
      text, tokens, ctx, [&](size_t i, size_t weight) { add_to(gradient[weight], x_gradient[i]); },
      [](size_t) {});
}

RANKSWEEP_KERNEL void softsign(float* values, size_t count) {
  for_each_index(count, [=](size_t i) { values[i] /= 1 + fabsf(values[i]); });
}

RANKSWEEP_KERNEL void softsign_backward(const float* outputs, float* gradient, size_t count) {
  for_each_index(count, [=](size_t i) {
    const float root = 1 - fabsf(outputs[i]);
    gradient[i] *= root * root;
  });
}

/// Gives each token's loss. Unless `gradient_scale` is 0, the logits become their gradient times
/// it.
RANKSWEEP_KERNEL void cross_entropy(const uint8* text, float* logits, float* losses, size_t tokens,
                                    size_t ctx, float gradient_scale) {
  constexpr int share = vocabulary / lanes;
  const auto larger = [](float a, float b) { return a < b ? b : a; };
  for_each_index(tokens * lanes, [&](size_t thread) {
    const size_t token = thread / lanes;
    const int lane = thread % lanes;
    const int target = text[token + token / ctx + 1];
    float* own = logits + token * vocabulary + lane;

    float most = own[0];
    for (int i = 1; i < share; ++i) most = larger(most, own[i * lanes]);
    most = over_lanes(most, larger);
    float odds[share];
    float total = 0;
    for (int i = 0; i < share; ++i) total += odds[i] = expf(own[i * lanes] - most);
    total = over_lanes(total, [](float a, float b) { return a + b; });

    if (lane == target % lanes) losses[token] = logf(total) + most - own[target - lane];
    if (gradient_scale == 0) return;
    const float inverse = 1 / total;
    for (int i = 0; i < share; ++i) {
      own[i * lanes] = gradient_scale * (odds[i] * inverse - (i * lanes + lane == target));
    }
  });
}

RANKSWEEP_KERNEL void descend(float* weights, const float* gradient, size_t count, float rate) {
  for_each_index(count, [=](size_t i) { weights[i] -= rate * gradient[i]; });
}

RANKSWEEP_KERNEL void prepare_check(float* weights, size_t weight_count, uint64 seed, uint8* text,
                                    size_t text_size, uint64 key, int rank) {
  for_each_index(weight_count, [=](size_t i) { weights[i] = initial_weight(seed, i); });
  for_each_index(text_size, [=](size_t i) { text[i] = check_byte(key, rank, i); });
}
