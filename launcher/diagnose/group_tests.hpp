#pragma once

#include "analysis/diagnose/rounds.hpp"
#include "launcher/diagnose/diagnose.hpp"
#include "launcher/jobs/child_runs.hpp"

// The sweeps that test a group of hosts, and what is made of their results.
namespace ranksweep {

/// What every host is tested with.
struct HostShape {
  Backend backend = Backend::host;
  int ranks = 1;
};

/// A dry run, which only looks at the host.
Arguments look_at(const std::string& host);
/// From that run's results.
int gpus_in(const Results& results);
/// To be run one after another.
std::vector<Arguments> sweeps_for(const HostNameList& group, bool is_together, HostShape shape,
                                  bool is_short);

/// Whether the group's sweeps ran to their ends, with right results.
Observation outcome_of_group(const HostNameList& group, bool is_together, Health health,
                             std::string message);
/// One that is not `ok` if the sweep went wrong; else its rates.
std::vector<Observation> observations_of_sweep(ChildRuns::Ended sweep, const HostNameList& group,
                                               bool is_together, HostShape shape);

}  // namespace ranksweep
