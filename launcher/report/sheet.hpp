#pragma once

#include <set>
#include <string>
#include <vector>

#include "launcher/report/notes.hpp"
#include "launcher/report/sections.hpp"

namespace ranksweep {

/// A table whose cells are all known, in text that is not escaped yet.
struct Sheet {
  std::string title;
  std::vector<std::string> heads;
  /// These are aligned left, and figures right.
  std::set<std::size_t> text_columns;
  std::vector<std::vector<std::string>> lines;
};

/// A line for each row, with every column that the rows call for.
Sheet section_sheet(const Results& results, const Section& section);
/// What tells a row from the others of its section: its axes, then its variant.
std::vector<std::string> identity_cells(const Section& section, const Row& row);

// Each begins with a blank line. A sheet without lines is its title alone, and notes without
// entries are nothing.
std::string as_text(const Sheet& sheet);
std::string as_text(const Notes& notes);
std::string as_markdown(const Sheet& sheet);
std::string as_markdown(const Notes& notes);

}  // namespace ranksweep
