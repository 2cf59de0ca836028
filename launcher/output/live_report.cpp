#include "launcher/output/live_report.hpp"

#include <sstream>

namespace ranksweep {

LiveReport::LiveReport(const Results& results, const ReportStyle& style, Console& console)
    : results_(results), style_(style), console_(console) {
  if (style.format != Format::table) return;
  table_.emplace(results, style.columns);
  console.results(banner(results));
}

void LiveReport::case_ready(CaseRows rows) {
  if (table_) console_.results(table_->case_lines(rows.first, rows.count));
}

void LiveReport::finish() {
  std::ostringstream rest;
  if (!table_) write_report(rest, results_, style_);
  console_.results(table_ ? table_->summary() : rest.str());

  if (const std::string notes = problems_beside(results_, style_.format); !notes.empty()) {
    console_.note(notes);
  }
  // Only now is it known which metrics the benchmarks have.
  ColumnChooser chooser(results_, style_.columns);
  for (const Row& row : results_.rows) chooser.consider(row);
  if (const std::string why = chooser.error(); !why.empty()) console_.note(why);
}

}  // namespace ranksweep
