#pragma once

#include "analysis/diagnose/rounds.hpp"
#include "launcher/diagnose/diagnose.hpp"
#include "launcher/jobs/child_sweeps.hpp"

// The sweeps that test a group of hosts, and what is made of their results.
namespace ranksweep {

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
