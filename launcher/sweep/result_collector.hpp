#pragma once

#include <unordered_map>

#include "launcher/sweep/bandwidth_check.hpp"
#include "launcher/sweep/plan.hpp"

namespace ranksweep {

/// How many launches or passes a case needs, as far as its rows show.
std::size_t repeats_due_for(std::span<const Row> rows, const SweepSpec& spec);

/// The rows of a running sweep: merges what launches find, and tells the sinks.
class ResultCollector {
 public:
  ResultCollector(const SweepSpec& spec, const Plan& plan, Results& results,
                  std::vector<RowSink*> sinks, Console& console);

  const Row& row(std::size_t index) const { return results_.rows[index]; }
  /// How many launches or passes the row's case needs, as far as its results so far show.
  std::size_t repeats_due(std::size_t index) const {
    return repeats_due_[plan_.variants[index].case_index];
  }
  bool is_unfinished(std::size_t index) const {
    return lacks_repeats(row(index), repeats_due(index));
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
  std::size_t repeats_left(const PlannedCase& planned) const;
  std::span<Row> rows_of(const PlannedCase& planned) const;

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
  /// By case.
  std::vector<std::size_t> repeats_due_;
  /// Over all rows.
  std::size_t repeats_done_ = 0;
  std::size_t repeats_left_ = 0;
  bool has_new_broken_row_ = false;
};

}  // namespace ranksweep
