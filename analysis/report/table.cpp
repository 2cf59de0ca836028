#include "analysis/report/table.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "analysis/report/display.hpp"

namespace ranksweep {

std::vector<std::string> identity_cells(const Section& section, const Row& row) {
  std::vector<std::string> cells;
  cells.reserve(section.axes.size() + 1);
  for (const std::string& axis : section.axes) cells.push_back(axis_label(row, axis));
  cells.push_back(row.variant);
  return cells;
}

Table section_table(const Section& section, ColumnChooser chooser) {
  const Rows rows = rows_of(section);
  for (const Row* row : rows) chooser.consider(*row);
  std::vector<Column> columns = chooser.columns();
  const auto details = [](const Row& row) { return join(detail_lines(row), "; "); };
  if (std::ranges::any_of(rows, [&](const Row* row) { return !details(*row).empty(); })) {
    columns.push_back({"", "details", "", details});
  }

  Table table{section.title, section.axes, {section.axes.size()}};
  table.heads.emplace_back("variant");
  for (const Column& column : columns) table.heads.push_back(with_unit(column.name, column.unit));
  for (const Row* row : rows) {
    std::vector<std::string>& cells = table.lines.emplace_back(identity_cells(section, *row));
    for (const Column& column : columns) cells.emplace_back(trim(column.cell(*row)));
  }
  return table;
}

std::string as_text(const Table& table) {
  std::string text = '\n' + wrapped(printable(table.title));
  if (table.lines.empty()) return text;
  std::vector<std::size_t> widths(table.heads.size());
  for (const auto& cells : table.lines) {
    for (std::size_t i = 0; i < cells.size(); ++i) {
      widths[i] = std::max(widths[i], width_of(printable(cells[i])));
    }
  }
  const auto add_line = [&](const std::vector<std::string>& cells) {
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const bool is_unused = widths[i] == 0;
      if (is_unused) continue;
      const std::size_t width = std::max(widths[i], width_of(printable(table.heads[i])));
      text += table.text_columns.contains(i) ? fmt::format("  {:<{}}", printable(cells[i]), width)
                                             : fmt::format("  {:>{}}", printable(cells[i]), width);
    }
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  };
  add_line(table.heads);
  std::for_each(table.lines.begin(), table.lines.end(), add_line);
  return text;
}

std::string as_text(const Notes& notes) {
  if (notes.entries.empty()) return "";
  std::string text = '\n' + wrapped(notes.title);
  for (const Note& note : notes.entries) {
    for (const std::string& subject : note.subjects) text += wrapped(printable(subject), 2);
    text += wrapped(note.text, 4);
  }
  return text;
}

}  // namespace ranksweep
