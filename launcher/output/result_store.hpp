#pragma once

#include <chrono>
#include <map>
#include <span>
#include <vector>

#include "launcher/output/checkpoint.hpp"
#include "launcher/output/console.hpp"
#include "launcher/output/row_sink.hpp"

namespace ranksweep {

/// Keeps a sweep's results on disk. Changed rows are appended to FILE.journal at once; the whole
/// FILE is replaced only as often as that stays a small part of the time. A stream gets the results
/// once, at the end. Without a path, it does nothing.
class ResultStore final : public RowSink {
 public:
  /// For --resume, takes over the rows of the earlier run; throws, naming the difference, if that
  /// had another plan or build. For --retry, the cases of its broken rows start afresh.
  ResultStore(const OutputPlace& place, bool retry, Results& results, Console& console);

  bool is_resumed() const { return checkpoint_.has_earlier_run(); }
  /// Saves, unless that would displace earlier measurements: they stay until this run has a
  /// finding.
  void begin() override;

  /// The rows of a case are kept together or not at all, so that samples stay paired.
  void case_changed(CaseRows rows, bool is_finished) override;
  /// Makes the changed cases durable.
  void flush() override;

  /// Puts back the earlier rows of the cases that started afresh and did not finish.
  void jobs_ended() override;
  /// The last save.
  void finish() override;
  void note_place_in_history() const { checkpoint_.note_place_in_history(); }
  /// Whether --resume would go on with this run.
  bool can_be_resumed() const {
    return checkpoint_.file() && (is_resumed() || !checkpoint_.needs_backup());
  }

 private:
  void take_over(bool retry);
  void take_case(std::span<Row> earlier, std::size_t first_row, bool retry);
  void swap_retried_rows();
  void save();

  Checkpoint checkpoint_;
  Results& results_;
  Console& console_;
  bool has_finding_ = false;
  /// By first row. These stand in the file for a case that started afresh, until it is finished.
  std::map<std::size_t, std::vector<Row>> retried_cases_;
  std::string unwritten_lines_;
  bool is_saved_ = false;
  std::chrono::steady_clock::time_point next_save_;
};

}  // namespace ranksweep
