#pragma once

#include "launcher/sweep/plan.hpp"

namespace ranksweep {

struct SweepOutcome {
  Results results;
  /// Whether `options.json` holds these results, so that --resume would go on with them.
  bool can_be_resumed = false;
  /// A --wrap command failed after its rank had finished, which no row shows.
  bool wrapper_failed = false;
  /// --min-busbw held for no row.
  bool floors_were_idle = false;
};

/// Compiles, launches and stores what `plan` asks for; a dry run only stores the plan. The plan's
/// rows move into the results. One cluster serves any number of sweeps. After an interruption it
/// returns what it has: see `interrupting_signal`.
SweepOutcome run_sweep(const RunOptions& options, Plan& plan, Cluster& cluster, Console& console);

}  // namespace ranksweep
