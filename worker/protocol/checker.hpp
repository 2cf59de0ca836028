#pragma once

#include "worker/protocol/recorded_run.hpp"

namespace ranksweep {

/// Collective. Whether the check needs two copies of the rotating buffers, even if timing uses one.
bool needs_second_slot(const RecordedRun& run);

struct CheckPlan {
  /// Absent: the replay rounds, and then the race rounds that peer kernels need.
  std::optional<int> rounds = {};
  /// Whether to test that the inputs come back unchanged.
  bool watches_inputs = true;
};

/// See `VariantRun::check`.
void check_variant(RecordedRun& run, const CheckPlan& plan);

}  // namespace ranksweep
