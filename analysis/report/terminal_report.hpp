#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/report/terminal_layout.hpp"

namespace ranksweep {

/// A few lines on what the figures were measured with.
std::string banner(const Results& results);

/// The table for a terminal, made a case at a time while a sweep runs. `results` must outlive it,
/// and its rows may change in all but their number and identity.
class TerminalReport {
 public:
  explicit TerminalReport(const Results& results, ColumnNames columns = {});

  /// The lines of one case, after a heading where its section or columns are new.
  std::string case_lines(std::size_t first_row, std::size_t row_count);
  std::string all_lines();
  /// What the marks mean, the winners, warnings, skips and failures, and the totals.
  std::string summary() const;

 private:
  std::string lines_of(const Section& section, const Rows& variants);

  const Results& results_;
  ColumnNames columns_;
  std::vector<Section> sections_;
  std::map<const Row*, std::size_t> section_of_;

  // The section that was printed last.
  const Section* current_ = nullptr;
  ColumnChooser chooser_;
  std::optional<TerminalLayout> layout_;
  std::string header_;
};

}  // namespace ranksweep
