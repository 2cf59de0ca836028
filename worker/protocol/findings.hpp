#pragma once

#include <optional>
#include <string>
#include <vector>

#include "collectives/control.hpp"
#include "worker/resources/monitor.hpp"

namespace ranksweep {

/// One rank's times, metrics and warnings for a row.
struct RankFindings {
  RankTimes times;
  /// On the first rank of each group.
  std::optional<GroupTimes> group;
  Work work;
  Metrics metrics;
  std::vector<Warning> warnings;

  /// Adds its metrics and warnings. Of two values of one metric, the worse stays.
  void add(const Telemetry& telemetry);
};

/// Collective. Adds every rank's findings to rank 0's row.
void gather_findings(const Control& job, const RankFindings& local, LaunchReport& report);

}  // namespace ranksweep
