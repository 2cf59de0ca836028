#pragma once

#include "launcher/perf/perf_json.hpp"
#include "launcher/sweep/bandwidth_check.hpp"

namespace ranksweep {

/// Prints one table as its lines finish. What nccl-tests would not print is a comment or a note.
class PerfTable {
 public:
  /// Prints all that comes before the list of ranks.
  PerfTable(const PerfCommand& command, const Row& pattern, const TextByName& versions,
            Console& console);

  /// `remark` goes between the list and the heading. Later calls do nothing.
  void add_ranks(const std::vector<RankPlacement>& places, const std::string& remark);
  /// Out of place, and in place.
  void add_line(std::array<Row, 2> rows);
  /// Prints the footer, and returns the exit status.
  int finish();
  /// For a run that did not reach its end, which has no footer.
  void break_off(const std::string& why);

 private:
  void comment(const Row& row, const std::string& text);

  const PerfCommand& command_;
  Console& console_;
  std::optional<PerfJson> json_;
  SecretValues secrets_ = command_.spec.secrets();
  BandwidthCheck min_bandwidths_{command_.spec.min_bandwidths};
  NcclSummary summary_;
  bool has_ranks_ = false;
  std::set<std::string> warned_;
};

}  // namespace ranksweep
