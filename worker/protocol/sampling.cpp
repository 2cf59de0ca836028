#include "worker/protocol/sampling.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/statistics.hpp"

namespace ranksweep {
namespace {

/// Past this, more samples swell the result file and teach little.
constexpr std::size_t max_adaptive_samples = 1000;

/// Whether the variant's median, and its ratio to the first variant, are within `precision`.
bool is_precise(const SampleTable& samples, std::size_t variant, double precision) {
  return estimate_median(samples[variant]).relative_error() <= precision &&
         (variant == 0 ||
          estimate_paired_ratio(samples[0], samples[variant]).relative_error() <= precision);
}

}  // namespace

TurnOrder::TurnOrder(std::size_t variants, std::uint64_t seed) : cast_(variants), random_(seed) {
  std::iota(cast_.begin(), cast_.end(), 0);
}

std::vector<std::size_t> TurnOrder::next_round() {
  const std::size_t variants = cast_.size();
  const std::size_t round = round_++ % (2 * variants);
  if (round == 0) std::ranges::shuffle(cast_, random_);
  // A Williams design: 0, 1, -1, 2, -2 and so on, shifted by one for each pair of rounds.
  std::vector<std::size_t> order(variants);
  for (std::size_t place = 0; place < variants; ++place) {
    const std::size_t offset = place % 2 == 1 ? (place + 1) / 2 : variants - place / 2;
    order[place] = cast_[(offset + round / 2) % variants];
  }
  if (round % 2 == 1) std::ranges::reverse(order);
  return order;
}

double default_max_seconds(Backend backend, std::size_t variants) {
  // A CPU's speed drifts by more than the precision, so further samples of a lone variant only
  // follow the drift. It cancels in a ratio, which does gain from them.
  return backend == Backend::host && variants == 1 ? 0.06 : 0.5;
}

std::size_t rounds_to_add(const Method& method, const SampleTable& samples, SamplingClock clock) {
  const std::size_t taken = samples.front().size();
  const std::size_t minimum = method.samples.value_or(method.min_samples);
  if (taken < minimum) return minimum - taken;
  if (method.samples || taken >= max_adaptive_samples) return 0;

  bool precise = true;
  for (std::size_t variant = 0; variant < samples.size(); ++variant) {
    precise = precise && is_precise(samples, variant, method.precision);
  }
  if (precise) return 0;

  // Looking seldom keeps the interval honest: each look is a chance to stop on a lucky streak.
  const double affordable = clock.seconds_left / clock.seconds_per_round;
  const auto wanted = static_cast<double>(std::min(taken / 2, max_adaptive_samples - taken));
  return static_cast<std::size_t>(std::clamp(affordable, 0.0, wanted)) / 2 * 2;
}

std::size_t batch_for(Backend backend, double call_us, std::size_t max_batch) {
  // Long enough to drown the clock's resolution and the start of a graph; short enough that most
  // samples on host see no interrupt.
  const double replay_us = backend == Backend::cuda ? 1000 : 200;
  const double calls = std::round(replay_us / std::max(call_us, 1e-3));
  return static_cast<std::size_t>(std::clamp(calls, 1.0, static_cast<double>(max_batch)));
}

}  // namespace ranksweep
