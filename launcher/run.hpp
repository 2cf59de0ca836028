#pragma once

#include "analysis/report/formats.hpp"
#include "launcher/sweep/spec.hpp"

namespace ranksweep {

class EnclosingJob;

/// The command line of `run`: a sweep, and what to do with its rows.
struct RunOptions {
  SweepSpec spec;
  std::optional<std::string> json;
  bool resume = false;
  bool retry = false;
  bool dry_run = false;
  ReportStyle report;
  /// The flags that the command to repeat one row has too.
  std::vector<std::string> repeated_flags;
};

/// Returns the exit status. `enclosing` is null unless this process is rank 0 of someone else's
/// job.
int run_benchmarks(const RunOptions& options, EnclosingJob* enclosing);

}  // namespace ranksweep
