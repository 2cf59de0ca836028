#pragma once

#include "worker/protocol/variant_run.hpp"

namespace ranksweep {

/// Collective. Replays the very graph that was timed, on changed inputs and poisoned outputs, and
/// sets the row's `check`, and its status if it is wrong. The buffers' timed data is lost.
void check_variant(VariantRun& run);

}  // namespace ranksweep
