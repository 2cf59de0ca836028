#pragma once

#include <chrono>

#include "core/json.hpp"
#include "launcher/perf/perf_command.hpp"
#include "launcher/sweep/bandwidth_check.hpp"

namespace ranksweep {

/// The file of -J, in version 3 of nccl-tests' format. It is whole JSON at any time.
class PerfJson {
 public:
  /// Takes `command.json`, or if that exists, the first free one of FILE.0, FILE.1, ...
  PerfJson(const PerfCommand& command, const TextByName& versions);

  const fs::path& path() const { return path_; }
  void add_rank(const RankPlacement& place, std::int64_t group);
  void add_line(const NcclCase& line, const std::array<NcclValues, 2>& values);
  void add_summary(const NcclSummary& summary);
  /// `error` is empty after a whole run.
  void close(const std::string& error);

 private:
  void save();

  fs::path path_;
  SecretValues secrets_;
  Json document_;
  std::chrono::steady_clock::time_point next_save_;
};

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
