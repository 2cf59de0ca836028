#pragma once

#include <ostream>
#include <string>
#include <vector>

#include "launcher/analysis/comparison.hpp"
#include "launcher/report/notes.hpp"
#include "launcher/report/sheet.hpp"

// A comparison laid out for people, whatever the format.
namespace ranksweep {

/// One metric of the rows of one section.
struct ChangeSheet {
  Sheet sheet;
  /// One for each line. None, and no lines, where the title says that nothing changed.
  std::vector<const Change*> changes;
};

std::vector<ChangeSheet> change_sheets(const Comparison& comparison);
Sheet difference_sheet(const Comparison& comparison);
/// The reasons for the verdicts that have one.
Notes verdict_reasons(const Comparison& comparison);
/// "FAILED: latency 1 worse, 49 same (threshold 5%)"
std::string outcome_line(const Comparison& comparison);
std::string geometric_mean_line(const Comparison& comparison);

void write_comparison_text(std::ostream& out, const Comparison& comparison);
void write_comparison_markdown(std::ostream& out, const Comparison& comparison);
void write_comparison_json(std::ostream& out, const Comparison& comparison);
/// `title` names the two sides.
void write_comparison_html(std::ostream& out, const Comparison& comparison,
                           const std::string& title);

}  // namespace ranksweep
