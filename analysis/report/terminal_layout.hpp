#pragma once

#include <string>
#include <vector>

#include "analysis/report/columns.hpp"
#include "analysis/report/sections.hpp"

namespace ranksweep {

/// Where the figures of a section go, within the page. Variants stand side by side if all their
/// columns fit; otherwise each has a line. Widths do not depend on figures, because a line is
/// printed before the next is measured.
class TerminalLayout {
 public:
  TerminalLayout(const Section& section, std::vector<Column> columns);

  std::string header() const;
  /// Of the rows of one case.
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

}  // namespace ranksweep
