#pragma once

#include "worker/protocol/recorded_run.hpp"

// Where NCCL would run a variant, but not as the row's name says, or not safely.
namespace ranksweep {

/// Collective, once the run has its communicators. It may skip the row, or warn.
void check_nccl_conditions(RecordedRun& run);
/// Collective, once the row has its `algorithm`.
void warn_unless_symmetric(VariantRun& run);

}  // namespace ranksweep
