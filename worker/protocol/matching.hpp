#pragma once

#include <string>
#include <vector>

#include "worker/api/recorded_variant.hpp"
#include "worker/protocol/vote.hpp"

// Whether calls within groups and exchanges fit together, where ranks need not all do the same.
namespace ranksweep {

/// What one rank waits for. Ranks go by their numbers in the job.
struct Schedule {
  std::string host;
  /// Its group in each split, as `format_ranges` writes it.
  std::vector<std::string> groups;
  /// The sync points of each operation in turn. The last is one of the whole world.
  std::vector<std::vector<SyncPoint>> steps;
};

/// Plays the schedules through, and says why they would hang or mix up data. Empty if they fit.
std::string find_mismatch(const std::vector<Schedule>& by_rank);

/// Collective. Gathers the schedules, and fails on all ranks if they do not fit together.
Ballot vote_on_schedules(Rank& rank, const RecordedVariant& variant);

}  // namespace ranksweep
