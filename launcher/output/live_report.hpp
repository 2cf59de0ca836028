#pragma once

#include <optional>

#include "analysis/report/formats.hpp"
#include "analysis/report/terminal_report.hpp"
#include "launcher/output/console.hpp"
#include "launcher/output/row_sink.hpp"

namespace ranksweep {

/// Prints a running sweep: a table case by case, and any other format at the end.
class LiveReport final : public RowSink {
 public:
  LiveReport(const Results& results, const ReportStyle& style, Console& console);

  void case_ready(CaseRows rows) override;
  void finish() override;

 private:
  const Results& results_;
  const ReportStyle& style_;
  Console& console_;
  std::optional<TerminalReport> table_;
};

}  // namespace ranksweep
