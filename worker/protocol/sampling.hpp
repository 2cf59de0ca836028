#pragma once

#include <cstddef>
#include <vector>

#include "worker/messages/job_spec.hpp"

// When to sample which variant, and when to stop.
namespace ranksweep {

/// Microseconds for one operation, by variant and round.
using SampleTable = std::vector<std::vector<double>>;

/// The variants in the order of one round. Over 2 * `variants` rounds each stands in each place
/// equally often, and every second round mirrors the one before, so that drift cancels.
std::vector<std::size_t> turn_order(std::size_t variants, std::size_t round);

/// Whether the variant's median, and its ratio to the first variant, are within `precision`.
bool is_precise(const SampleTable& samples, std::size_t variant, double precision);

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
