#pragma once

#include "worker/protocol/recorded_run.hpp"

// Where NCCL would run a variant, but not as the row's name says, or not safely.
namespace ranksweep {

/// Skips the row or warns in such a case. Collective, once the run has its communicators.
void check_nccl_conditions(RecordedRun& run);
/// Warns if windows got no symmetric kernel. Collective, once the row has its `algorithm`.
void warn_unless_symmetric(VariantRun& run);

}  // namespace ranksweep
