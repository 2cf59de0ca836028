#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/report/columns.hpp"
#include "analysis/report/display.hpp"

namespace ranksweep {

/// Where the values of a section go, within the page. Variants stand side by side if all their
/// columns fit; otherwise each has a line. Widths do not depend on values, because a line is
/// printed before the next is measured.
class TerminalLayout {
 public:
  TerminalLayout(const Section& section, std::vector<Column> columns);

  std::string header() const;
  /// Lays out the rows of one case.
  std::string lines(const Rows& rows) const;

 private:
  template <typename Text>
  std::string axis_cells(Text text) const;
  template <typename Text>
  std::string variant_cells(const std::string& variant, Text text) const;
  std::string name_cell(const std::string& name) const;
  std::string details(const Row& row) const;
  bool fits() const;

  const Section* section_;
  std::vector<Column> columns_;
  /// Columns that found no room; they follow on a line below.
  std::vector<Column> overflow_;
  std::vector<std::size_t> axis_widths_;
  std::size_t name_width_ = 0;
  bool side_by_side_ = true;
};

/// Writes the lines above the table: the back end, devices, versions and way of timing.
std::string banner(const Results& results);

/// The table for a terminal, made a case at a time while a sweep runs. `results` must outlive it,
/// and its rows may change in all but their number and identity.
class TerminalReport {
 public:
  explicit TerminalReport(const Results& results, ColumnNames columns = {});

  /// The lines of one case, after a heading where its section or columns are new. A table starts
  /// only once it has a value, and a section that ends without any gets one line.
  std::string case_lines(std::size_t first_row, std::size_t row_count);
  /// A few lines that end with that case, under their heading.
  std::string lines_up_to(std::size_t first_row);
  std::string all_lines();
  /// Writes what follows the table: its legend, the winners, warnings, skips and failures, and the
  /// totals.
  std::string summary() const;

 private:
  std::string lines_when_due(const Section& section, const Rows& variants);
  std::string lines_of(const Section& section, const Rows& variants);

  const Results& results_;
  ColumnNames columns_;
  std::vector<Section> sections_;
  std::map<const Row*, std::size_t> section_of_;
  /// The cases that wait for the first value of their section.
  std::map<const Section*, std::vector<Rows>> held_;

  // The section that was printed last.
  const Section* current_ = nullptr;
  ColumnChooser chooser_;
  std::optional<TerminalLayout> layout_;
  std::string header_;
};

}  // namespace ranksweep
