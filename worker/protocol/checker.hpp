#pragma once

#include "worker/protocol/recorded_run.hpp"

namespace ranksweep {

/// Collective. Whether the check needs two copies of the rotating buffers, even if timing uses one.
bool needs_second_slot(const RecordedRun& run);

/// See `VariantRun::check`.
void check_variant(RecordedRun& run);

}  // namespace ranksweep
