#pragma once

#include <span>

#include "worker/protocol/recorded_run.hpp"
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

// Where NCCL would run a variant, but not as the row's name says, or not safely.

/// Skips the row or warns in such a case. Collective, once the run has its communicators.
void check_nccl_conditions(RecordedRun& run);
/// Warns if windows got no symmetric kernel. Collective, once the row has its `algorithm`.
void warn_unless_symmetric(VariantRun& run);

}  // namespace ranksweep
