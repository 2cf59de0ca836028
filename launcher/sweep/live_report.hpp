#pragma once

#include <optional>

#include "analysis/report/formats.hpp"
#include "analysis/report/terminal_report.hpp"
#include "launcher/console.hpp"

namespace ranksweep {

/// Prints a running sweep: a table case by case, and any other format at the end.
class LiveReport {
 public:
  LiveReport(const Results& results, const ReportStyle& style, Console& console);

  void add_case(std::size_t first_row, std::size_t row_count);
  void finish();

 private:
  const Results& results_;
  const ReportStyle& style_;
  Console& console_;
  std::optional<TerminalReport> table_;
};

}  // namespace ranksweep
