#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/results.hpp"
#include "kernels/machine.hpp"

// What rank 0 tells the launcher: a file of records, one a line.
namespace ranksweep {

struct IndexedRow {
  std::size_t index = 0;
  Row row;
};

/// Each record fills one of these fields.
struct JournalRecord {
  /// The answer to a probe: one for each rank.
  std::vector<Machine> machines;
  /// The ranks are up.
  std::vector<RankPlacement> placements;
  /// A case has ended.
  std::vector<IndexedRow> rows;
  /// The job is done and its resources are free.
  bool done = false;
};

/// With the line's end.
std::string serialize(const JournalRecord& record);
JournalRecord parse_journal_record(const std::string& line);

}  // namespace ranksweep
