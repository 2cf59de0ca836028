#pragma once

#include <optional>
#include <string>
#include <vector>

#include "collectives/control.hpp"
#include "worker/resources/monitor.hpp"

namespace ranksweep {

/// What one rank alone knows of a row.
struct RankFindings {
  RankTimes times;
  /// On the first rank of each group.
  std::optional<GroupTimes> group;
  Work work;
  Metrics metrics;
  std::vector<Warning> warnings;

  /// Of two figures of one name, the worse stays.
  void add(const Telemetry& telemetry);
};

/// Collective. Adds every rank's findings to rank 0's row.
void gather_findings(const Control& job, const RankFindings& own, Row& row);

}  // namespace ranksweep
