#pragma once

#include <span>

#include "worker/protocol/timer.hpp"

// Adds to a row what it holds besides its samples: times by rank, metrics and warnings.
namespace ranksweep {

// These are collective, and write to the run's row and findings.
void observe_rank_times(Rank& rank, VariantRun& run, std::span<const double> local_us);
/// Warns of conditions that distort the samples.
void observe_conditions(Rank& rank, const Timer& timer, VariantRun& run);
void observe_busy_time(Rank& rank, Timer& timer, VariantRun& run);
void observe_outputs(Rank& rank, Timer& timer, VariantRun& run);
void observe_memory(Rank& rank, const Timer& timer, VariantRun& run, std::size_t used_before);

}  // namespace ranksweep
