#pragma once

#include "worker/protocol/variant_run.hpp"

// The timed loop of nccl-tests. See `PerfLoop`.
namespace ranksweep {

/// Makes the calls of a batch, grouped and awaited as the loop asks.
void make_perf_calls(const VariantRun& run);
/// Collective. The untimed calls, the capture and the barrier that come directly before the loop.
void warm_up_perf_loop(VariantRun& run);
/// This rank's microseconds for one batch, from the first launch until the device is idle.
double time_perf_loop(const VariantRun& run);

}  // namespace ranksweep
