#pragma once

#include <cstddef>
#include <random>
#include <vector>

#include "worker/messages/job_spec.hpp"

// When to sample which variant, and when to stop.
namespace ranksweep {

/// Microseconds for one operation, by variant and round.
using SampleTable = std::vector<std::vector<double>>;

/// The order of the variants in each round, since one may leave the caches or the clocks in a state
/// that the next one feels. In a cycle of 2 * `variants` rounds, each stands twice in each place
/// and twice behind each other one, and every second round mirrors the one before, so that drift
/// cancels. Each cycle casts the variants anew, so what is left unbalanced is a matter of chance.
class TurnOrder {
 public:
  TurnOrder(std::size_t variants, std::uint64_t seed);
  std::vector<std::size_t> next_round();

 private:
  std::vector<std::size_t> cast_;
  std::mt19937_64 random_;
  std::size_t round_ = 0;
};

/// The time for a case without --max-time.
double default_max_seconds(Backend backend, std::size_t variants);

struct SamplingClock {
  double seconds_left;
  double seconds_per_round;
};

/// How many more rounds to take before asking again; 0 to stop.
std::size_t rounds_to_add(const Method& method, const SampleTable& samples, SamplingClock clock);

/// Calls in a replay, for calls that take `call_us`.
std::size_t batch_for(Backend backend, double call_us, std::size_t max_batch);

}  // namespace ranksweep
