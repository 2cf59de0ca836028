#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "analysis/compare/comparison.hpp"
#include "analysis/report/notes.hpp"
#include "analysis/report/table.hpp"

// A comparison laid out for people, whatever the format.
namespace ranksweep {

/// One metric of the rows of one section.
struct ChangeTable {
  Table table;
  /// One for each line. None where the metric gets no verdicts, or the title says it all.
  std::vector<const Change*> changes;
};

std::vector<ChangeTable> change_tables(const Comparison& comparison);
Table difference_table(const Comparison& comparison);
/// The reasons for the verdicts that have one.
Notes verdict_reasons(const Comparison& comparison);
/// "FAILED: latency 1 worse, 49 same (threshold 5%). Beware: throttled in 2 rows"
std::string outcome_line(const Comparison& comparison);
std::string geometric_mean_line(const Comparison& comparison);

void write_comparison_text(std::ostream& out, const Comparison& comparison);
void write_comparison_markdown(std::ostream& out, const Comparison& comparison);
void write_comparison_json(std::ostream& out, const Comparison& comparison);
/// `title` names the two sides.
void write_comparison_html(std::ostream& out, const Comparison& comparison,
                           const std::string& title);

}  // namespace ranksweep
