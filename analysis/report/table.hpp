#pragma once

#include <set>
#include <string>
#include <vector>

#include "analysis/report/columns.hpp"
#include "analysis/report/notes.hpp"
#include "analysis/report/sections.hpp"

namespace ranksweep {

/// A table whose cells are all known, in text that is not escaped yet.
struct Table {
  std::string title;
  std::vector<std::string> heads;
  /// These are aligned left, and figures right.
  std::set<std::size_t> text_columns;
  std::vector<std::vector<std::string>> lines;
};

/// A line for each row.
Table section_table(const Section& section, ColumnChooser chooser);
/// What tells a row from the others of its section: its axes, then its variant.
std::vector<std::string> identity_cells(const Section& section, const Row& row);

// Each begins with a blank line. A table without lines is its title alone, and notes without
// entries are nothing.
std::string as_text(const Table& table);
std::string as_text(const Notes& notes);
std::string as_markdown(const Table& table);
std::string as_markdown(const Notes& notes);

}  // namespace ranksweep
