#pragma once

#include <unordered_map>

#include "launcher/sweep/bandwidth_check.hpp"
#include "launcher/sweep/plan.hpp"

namespace ranksweep {

/// The rows of a running sweep: merges what launches find, and tells the sinks.
class ResultCollector {
 public:
  ResultCollector(const SweepSpec& spec, const Plan& plan, Results& results,
                  std::vector<RowSink*> sinks, Console& console);

  const Row& row(std::size_t index) const { return results_.rows[index]; }
  bool is_unfinished(std::size_t index) const {
    return lacks_launch(row(index), spec_.launches - 1);
  }
  bool has_new_broken_row() const { return has_new_broken_row_; }

  void add(const RanksStarted& record);
  void add(CaseEnded record);
  void mark_failed(std::size_t index, Status status, std::string message);

  /// Flushes the sinks, gives them the cases that are finished, and shows the progress.
  void publish();
  /// Sums the sweep up, and finishes the sinks.
  void close();
  const BandwidthCheck& min_bandwidths() const { return min_bandwidths_; }

 private:
  void merge(std::size_t index, LaunchReport launch);
  std::span<Row> rows_of(const PlannedCase& planned) const;
  bool is_finished(const PlannedCase& planned) const;

  const SweepSpec& spec_;
  const Plan& plan_;
  Results& results_;
  std::vector<RowSink*> sinks_;
  Console& console_;
  SecretValues secrets_ = spec_.secrets();
  BandwidthCheck min_bandwidths_{spec_.min_bandwidths};

  /// The row with the smallest world size, among those that differ in nothing else.
  std::unordered_map<std::string, std::size_t> scaling_base_;

  std::size_t ready_cases_ = 0;
  std::size_t launches_done_ = 0;
  std::size_t launches_due_ = 0;
  bool has_new_broken_row_ = false;
};

}  // namespace ranksweep
