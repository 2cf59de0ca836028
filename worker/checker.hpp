#pragma once

#include "worker/contender.hpp"

namespace ranksweep {

/// Collective. Replays the very graph that was timed, on changed inputs and poisoned outputs, and
/// sets the row's `check`, and its status if it is wrong. The buffers' timed data is lost.
void check_contender(Rank& rank, Contender& contender);

}  // namespace ranksweep
