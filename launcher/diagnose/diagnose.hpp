#pragma once

#include "analysis/diagnose/diagnosis_output.hpp"
#include "launcher/output/command_files.hpp"
#include "launcher/sweep/spec.hpp"

namespace ranksweep {

struct LiveOptions {
  /// What all sweeps share. Each gets benchmarks of its own, and some of these hosts. Without
  /// hosts, it is the Slurm allocation, or else this host.
  SweepSpec spec;
  bool is_short = false;
  bool wants_all_pairs = false;
  bool resume = false;
};

struct DiagnoseOptions {
  /// Empty for a live diagnosis.
  std::vector<std::string> files;
  LogHints hints;
  LiveOptions live;
  HealthCriteria criteria;
  Renderer render = render_terminal;
  OptionalText json;
  OptionalText html;
};

/// Returns the exit status.
int run_diagnose(const DiagnoseOptions& options);

/// Tests the hosts, and keeps `options.json` up to date. After an interrupt it returns what it has.
ClusterDiagnosis diagnose_live(const DiagnoseOptions& options);

}  // namespace ranksweep
