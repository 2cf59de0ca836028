#pragma once

#include "analysis/diagnose/diagnosis_output.hpp"
#include "analysis/diagnose/host_map.hpp"
#include "analysis/diagnose/rounds.hpp"
#include "launcher/jobs/child_sweeps.hpp"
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
  HostMap host_map;
  /// The baseline and the map of hosts, which no output may replace.
  std::vector<std::string> other_inputs;
  /// Null for Prometheus's format, which is no document.
  Renderer render = render_terminal;
  OptionalText json;
  OptionalText html;
};

/// Returns the exit status.
int run_diagnose(const DiagnoseOptions& options);

/// Judges the observations under the names of their nodes, and chooses the scheduler.
/// `other_hosts` need a verdict although they may be in no observation.
ClusterDiagnosis diagnose_observations(std::vector<Observation> observations,
                                       const DiagnoseOptions& options,
                                       const HostNameList& other_hosts);

/// Tests the hosts, and keeps `options.json` up to date. After an interrupt it returns what it has.
ClusterDiagnosis diagnose_live(const DiagnoseOptions& options);

// The sweeps that test a group of hosts, and what is made of their results.

/// What every host is tested with.
struct HostShape {
  Backend backend = Backend::host;
  int ranks = 1;
};

/// A sweep that is only planned, and so shows what the host has.
SweepSpec look_at(const std::string& host, SweepSpec spec);
/// The number of GPUs in that sweep's results.
int gpus_in(const Results& results);
/// The sweeps that test a group, to be run one after another.
std::vector<SweepSpec> sweeps_for(const HostNameList& group, bool is_together, HostShape shape,
                                  const LiveOptions& live);

/// Whether the group's sweeps ran to their ends, with right results.
Observation outcome_of_group(const HostNameList& group, bool is_together, Health health,
                             std::string message);
/// One that is not `ok` if the sweep went wrong; else its rates.
std::vector<Observation> observations_of_sweep(ChildSweeps::Ended sweep, const HostNameList& group,
                                               bool is_together, HostShape shape);

}  // namespace ranksweep
