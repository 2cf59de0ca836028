#include "launcher/sweep/live_report.hpp"

#include <sstream>

namespace ranksweep {

LiveReport::LiveReport(const Results& results, const ReportStyle& style, Console& console)
    : results_(results), style_(style), console_(console) {
  if (style.format != Format::table) return;
  table_.emplace(results);
  console.results(banner(results));
}

void LiveReport::add_case(std::size_t first_row, std::size_t row_count) {
  if (table_) console_.results(table_->case_lines(first_row, row_count));
}

void LiveReport::finish() {
  std::ostringstream rest;
  if (!table_) write_report(rest, results_, style_.format);
  console_.results(table_ ? table_->summary() : rest.str());
}

}  // namespace ranksweep
