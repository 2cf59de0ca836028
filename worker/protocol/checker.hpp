#pragma once

#include "worker/protocol/recorded_run.hpp"

namespace ranksweep {

/// See `VariantRun::check`.
void check_variant(RecordedRun& run);

}  // namespace ranksweep
