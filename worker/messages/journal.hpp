#pragma once

#include <string>
#include <variant>
#include <vector>

#include "core/results.hpp"
#include "kernels/machine.hpp"

// What rank 0 tells the launcher: records, one a line.
namespace ranksweep {

struct RowReport {
  /// See `VariantSpec::row`.
  std::size_t row = 0;
  LaunchReport report;
};

/// The answer to a probe: one machine for each rank.
struct HostsProbed {
  std::vector<Machine> machines;
};

/// The cache entries that some rank lacks. Rank 0 waits for them.
struct KernelsWanted {
  std::vector<std::string> wanted;
};

/// The ranks cannot take any job from this launcher.
struct JobRefused {
  std::string reason;
};

struct RanksStarted {
  std::vector<RankPlacement> placements;
};

struct CaseEnded {
  std::vector<RowReport> reports;
};

/// The last record, written once the ranks have freed their resources.
struct JobDone {};

using JournalRecord =
    std::variant<HostsProbed, KernelsWanted, JobRefused, RanksStarted, CaseEnded, JobDone>;

/// One line of JSON, with its newline.
std::string serialize(const JournalRecord& record);
JournalRecord parse_journal_record(const std::string& line);

}  // namespace ranksweep
