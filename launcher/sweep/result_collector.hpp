#pragma once

#include <unordered_map>

#include "launcher/sweep/floor_check.hpp"
#include "launcher/sweep/live_report.hpp"
#include "launcher/sweep/plan.hpp"
#include "launcher/sweep/result_store.hpp"

namespace ranksweep {

/// The rows of a running sweep: merges what launches find, stores it, and then prints it.
class ResultCollector {
 public:
  ResultCollector(const RunOptions& options, const Plan& plan, Results& results, ResultStore& store,
                  Console& console);

  const Row& row(std::size_t index) const { return results_.rows[index]; }
  /// Whether the row still lacks its launch number `launch`, counted from 0.
  bool is_due(std::size_t index, std::size_t launch) const;
  bool is_unfinished(std::size_t index) const { return is_due(index, options_.launches - 1); }
  bool has_new_broken_row() const { return has_new_broken_row_; }

  void add(const RanksStarted& record);
  void add(CaseEnded record);
  void mark_failed(std::size_t index, Status status, std::string message);

  /// Makes changes durable, prints the cases that are finished, and shows the progress.
  void publish();
  /// Saves, and prints all that is left.
  void close();
  const FloorCheck& floors() const { return floors_; }

 private:
  void merge(std::size_t index, Row launch);
  bool is_finished(const PlannedCase& planned) const;
  void print_cases(bool finished_only);

  const RunOptions& options_;
  Results& results_;
  ResultStore& store_;
  Console& console_;
  FloorCheck floors_{options_.floors};

  std::vector<const PlannedCase*> cases_;
  /// By row.
  std::vector<const PlannedCase*> case_of_;
  /// The row with the smallest world size, among those that differ in nothing else.
  std::unordered_map<std::string, std::size_t> scaling_base_;

  std::optional<LiveReport> report_;
  std::size_t printed_cases_ = 0;
  std::size_t launches_done_ = 0;
  std::size_t launches_due_ = 0;
  bool has_new_broken_row_ = false;
};

}  // namespace ranksweep
