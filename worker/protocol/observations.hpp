#pragma once

#include <span>

#include "worker/protocol/timer.hpp"

// What a row says besides its times.
namespace ranksweep {

// These are collective, and write to the run's row and findings.
void observe_own_times(Rank& rank, VariantRun& run, std::span<const double> own_us);
/// What makes the samples less than they seem.
void observe_conditions(Rank& rank, const Timer& timer, VariantRun& run);
void observe_busy_time(Rank& rank, Timer& timer, VariantRun& run);
void observe_outputs(Rank& rank, Timer& timer, VariantRun& run);
void observe_memory(Rank& rank, const Timer& timer, VariantRun& run, std::size_t used_before);

}  // namespace ranksweep
