#include "analysis/report/terminal_report.hpp"

#include <algorithm>
#include <span>
#include <utility>

#include <fmt/format.h>

#include "analysis/groups.hpp"
#include "analysis/report/formats.hpp"
#include "analysis/report/notes.hpp"

namespace ranksweep {
namespace {

constexpr const char* variant_head = "variant";

std::size_t column_width(const Column& column) {
  return std::max(column.width, width_of(printable(column.name)));
}

std::string ended(std::string line) {
  line.erase(line.find_last_not_of(' ') + 1);
  return line + '\n';
}

}  // namespace

template <typename Text>
std::string TerminalLayout::axis_cells(Text text) const {
  std::string line;
  for (std::size_t i = 0; i < axis_widths_.size(); ++i) {
    line += fmt::format("{:>{}}  ", text(section_->axes[i]), axis_widths_[i]);
  }
  return line;
}

template <typename Text>
std::string TerminalLayout::variant_cells(const std::string& variant, Text text) const {
  const bool is_reference = side_by_side_ && variant == section_->variants.front();
  std::vector<std::string> cells;
  for (const Column& column : columns_) {
    if (column.is_relative && is_reference) continue;
    cells.push_back(fmt::format("{:>{}}", text(column), column_width(column)));
  }
  const std::size_t least_width = side_by_side_ ? width_of(printable(variant)) + 2 : 0;
  return fmt::format("{:>{}}  ", join(cells, " "), least_width);
}

TerminalLayout::TerminalLayout(const Section& section, std::vector<Column> columns)
    : section_(&section), columns_(std::move(columns)), name_width_(width_of(variant_head)) {
  for (const std::string& axis : section.axes) {
    std::size_t& width = axis_widths_.emplace_back(width_of(printable(axis)));
    for (const Rows& rows : section.cases) {
      width = std::max(width, axis_label(*rows.front(), axis).size());
    }
  }
  for (const std::string& variant : section.variants) {
    name_width_ = std::max(name_width_, width_of(printable(variant)));
  }
  if (fits()) return;

  side_by_side_ = false;
  // A value moves together with the columns that qualify it, and the first one stays.
  std::size_t width = axis_cells([](const std::string&) { return ""; }).size() + name_width_ + 1;
  auto value = columns_.begin();
  for (auto column = columns_.begin(); column != columns_.end(); ++column) {
    if (!column->key.empty()) value = column;
    width += 1 + column_width(*column);
    if (width <= page_width() || value == columns_.begin()) continue;
    overflow_.assign(value, columns_.end());
    columns_.erase(value, columns_.end());
    break;
  }
}

bool TerminalLayout::fits() const {
  const auto name = [](const Column&) { return ""; };
  std::size_t width = axis_cells([](const std::string&) { return ""; }).size();
  for (const std::string& variant : section_->variants)
    width += variant_cells(variant, name).size();
  return width <= page_width() + 2;
}

std::string TerminalLayout::name_cell(const std::string& name) const {
  return fmt::format("{:<{}}  ", printable(name), name_width_);
}

std::string TerminalLayout::header() const {
  // The first value is followed by the place for its mark.
  const auto label = [&](const Column& column, const std::string& text) {
    const std::string shown = printable(text);
    const bool is_padded = &column == columns_.data() && width_of(shown) < column_width(column);
    return is_padded ? shown + ' ' : shown;
  };
  const auto name = [&](const Column& column) { return label(column, column.name); };
  const auto unit = [&](const Column& column) { return label(column, column.unit); };
  std::string names = axis_cells(printable);
  std::string units = axis_cells([](const std::string&) { return ""; });
  if (!side_by_side_) {
    return ended(names + name_cell(variant_head) + variant_cells("", name)) +
           ended(units + name_cell("") + variant_cells("", unit));
  }
  std::string variants = units;
  for (const std::string& variant : section_->variants) {
    const std::string cells = variant_cells(variant, name);
    variants += fmt::format("{:-^{}}  ", " " + printable(variant) + " ", width_of(cells) - 2);
    names += cells;
    units += variant_cells(variant, unit);
  }
  return ended(variants) + ended(names) + ended(units);
}

std::string TerminalLayout::details(const Row& row) const {
  std::vector<std::string> values;
  for (const Column& column : overflow_) {
    const std::string cell = column.cell(row);
    if (cell.empty()) continue;
    if (column.key.empty() && !values.empty()) {
      values.back() += " " + cell;
    } else {
      values.emplace_back(trim(fmt::format("{} {} {}", column.name, cell, column.unit)));
    }
  }
  std::string lines = wrapped(printable(join(values)), 4);
  for (const std::string& detail : detail_lines(row)) {
    lines += wrapped(printable(row.variant_text() + " " + detail), 4);
  }
  return lines;
}

std::string TerminalLayout::lines(const Rows& rows) const {
  const auto cells = [&](const std::string& variant, const Row* row) {
    return variant_cells(variant, [&](const Column& column) {
      return row != nullptr ? column.cell(*row) : std::string();
    });
  };
  std::string line = axis_cells([&](const auto& axis) { return axis_label(*rows[0], axis); });
  std::string text;
  if (side_by_side_) {
    for (const std::string& variant : section_->variants) {
      const auto found = std::ranges::find(rows, variant, &Row::variant_text);
      line += cells(variant, found == rows.end() ? nullptr : *found);
    }
    text = ended(line);
  }
  for (const Row* row : rows) {
    if (!side_by_side_)
      text += ended(line + name_cell(row->variant_text()) + cells(row->variant_text(), row));
    text += details(*row);
  }
  return text;
}

std::string banner(const Results& results) {
  return render_terminal({.context = {main_metadata(results)}});
}

TerminalReport::TerminalReport(const Results& results, ColumnNames columns)
    : results_(results),
      columns_(std::move(columns)),
      sections_(sections_of(rows_of(results))),
      chooser_(results, columns_) {
  for (std::size_t i = 0; i < sections_.size(); ++i) {
    for (const Rows& rows : sections_[i].cases) section_of_[rows.front()] = i;
  }
}

std::string TerminalReport::case_lines(std::size_t first_row, std::size_t row_count) {
  Rows rows;
  for (std::size_t i = 0; i < row_count; ++i) rows.push_back(&results_.rows.at(first_row + i));
  return lines_when_due(sections_[section_of_.at(rows.at(0))], rows);
}

std::string TerminalReport::lines_up_to(std::size_t first_row) {
  constexpr std::ptrdiff_t most_rows = 12;
  const Row* first = &results_.rows.at(first_row);
  const Section& section = sections_[section_of_.at(first)];
  if (!has_values(rows_of(section))) return "";
  const auto last =
      std::ranges::find(section.cases, first, [](const Rows& rows) { return rows[0]; });
  const auto before = std::clamp<std::ptrdiff_t>(most_rows / std::ssize(*last) - 1, 0,
                                                 last - section.cases.begin());
  current_ = nullptr;
  std::string text;
  for (const Rows& rows : std::span(last - before, last + 1)) text += lines_of(section, rows);
  return text;
}

std::string TerminalReport::all_lines() {
  std::string text;
  for (const Section& section : sections_) {
    for (const Rows& rows : section.cases) text += lines_when_due(section, rows);
  }
  return text;
}

std::string TerminalReport::lines_when_due(const Section& section, const Rows& variants) {
  std::vector<Rows>& held = held_[&section];
  const bool is_due =
      current_ == &section || has_values(held.empty() ? rows_of(section) : variants);
  held.push_back(variants);
  if (is_due) {
    std::string text;
    for (const Rows& rows : std::exchange(held, {})) text += lines_of(section, rows);
    return text;
  }
  if (held.size() < section.cases.size()) return "";
  Groups<bool> statuses;
  for (const Row* row : rows_of(section)) statuses[std::string(status_word(row->status))] = true;
  current_ = nullptr;
  return '\n' + wrapped(printable(section.title + ": " + join(statuses.keys())));
}

std::string TerminalReport::lines_of(const Section& section, const Rows& variants) {
  std::string text;
  if (current_ != &section) {
    current_ = &section;
    chooser_ = ColumnChooser(results_, columns_);
    for (const Row* row : rows_of(section)) chooser_.consider(*row);
    layout_.reset();
    header_.clear();
    text = '\n' + wrapped(printable(section.title));
  }
  // A case can bring a value that none before it had, as when those were skipped.
  for (const Row* row : variants) {
    if (chooser_.consider(*row)) layout_.reset();
  }
  if (!layout_) {
    std::string header = layout_.emplace(section, chooser_.columns()).header();
    if (header != header_) text += header;
    header_ = std::move(header);
  }
  return text + layout_->lines(variants);
}

std::string TerminalReport::summary() const {
  Document rest = results_document({{"", results_}}, columns_, Medium::text);
  rest.context.clear();
  std::erase_if(rest.body, [](auto& block) { return std::holds_alternative<ResultTables>(block); });
  return '\n' + render_terminal(rest);
}

}  // namespace ranksweep
