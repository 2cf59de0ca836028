#pragma once

#include <chrono>

#include "core/json.hpp"
#include "launcher/perf/perf_command.hpp"

namespace ranksweep {

/// The file of -J, in version 3 of nccl-tests' format. It is whole JSON at any time.
class PerfJson {
 public:
  /// Takes `command.json`, or if that exists, the first free one of FILE.0, FILE.1, ...
  PerfJson(const PerfCommand& command, const TextByName& versions);

  const fs::path& path() const { return path_; }
  void add_rank(const RankPlacement& place, std::int64_t group);
  void add_line(const NcclCase& line, const std::array<NcclValues, 2>& figures);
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

}  // namespace ranksweep
