#pragma once

#include "launcher/sweep/precompile.hpp"
#include "launcher/sweep/result_collector.hpp"

namespace ranksweep {

/// What went wrong with jobs, and shows in no row.
struct JobErrors {
  /// See `SweepOutcome::job_error`.
  std::string first;
  bool has_failed_wrapper = false;
};

/// Runs each job of a plan once for each launch. After a fault it starts the job again, for the
/// rows that are left.
JobErrors run_launches(const SweepSpec& spec, const Plan& plan, const Precompiled& kernels,
                       Executor& executor, ResultCollector& collector, Console& console);

}  // namespace ranksweep
