#pragma once

#include "analysis/diagnose/diagnosis_output.hpp"
#include "launcher/command_files.hpp"
#include "launcher/options.hpp"

namespace ranksweep {

struct LiveOptions {
  /// Empty: the Slurm allocation, or else this host.
  std::vector<HostSlots> hosts;
  std::optional<int> ranks_per_host;
  /// For each `run`.
  std::vector<std::string> run_arguments;
  /// The files that the flags name.
  std::vector<std::string> inputs;
  fs::path cache_directory;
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
  OptionalText json;
  OptionalText html;
};

/// Returns the exit status.
int run_diagnose(const DiagnoseOptions& options);

struct LiveDiagnosis {
  ClusterDiagnosis diagnosis;
  /// The signal that ended it early, or 0.
  int signal = 0;
};

/// Tests the hosts, and keeps `options.json` up to date.
LiveDiagnosis diagnose_live(const DiagnoseOptions& options);

}  // namespace ranksweep
