#include "analysis/report/terminal_report.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "analysis/report/display.hpp"
#include "analysis/report/table.hpp"

namespace ranksweep {
namespace {

using Kind = Column::Kind;

/// Widths do not depend on figures, because a line is printed before the next is measured.
std::size_t column_width(const Column& column) {
  const bool has_mark = column.kind == Kind::latency || column.kind == Kind::speedup;
  return std::max(figure_width + (has_mark ? 1 : 0), width_of(column.name));
}

std::string ended(std::string line) {
  line.erase(line.find_last_not_of(' ') + 1);
  return line + '\n';
}

/// Where the figures of a section go.
struct Layout {
  const Section& section;
  const std::vector<std::size_t>& axis_widths;
  std::vector<Column> columns;
  /// Otherwise each variant has a line of its own.
  bool side_by_side;
  /// Columns that found no room; they follow on a line below.
  std::vector<Column> overflow = {};

  template <typename Text>
  std::string axis_cells(Text text) const {
    std::string line;
    for (std::size_t i = 0; i < section.axes.size(); ++i) {
      line += fmt::format("{:>{}}  ", text(section.axes[i]), axis_widths[i]);
    }
    return line;
  }

  /// The cells of one variant. Side by side, the reference needs no room for a speed-up.
  template <typename Text>
  std::string variant_cells(const std::string& variant, Text text) const {
    const bool is_reference = side_by_side && variant == section.variants.front();
    std::vector<std::string> cells;
    for (const Column& column : columns) {
      if (column.kind == Kind::speedup && is_reference) continue;
      cells.push_back(fmt::format("{:>{}}", text(column), column_width(column)));
    }
    const std::size_t name_width = side_by_side ? width_of(printable(variant)) + 2 : 0;
    return fmt::format("{:>{}}  ", join(cells, " "), name_width);
  }

  std::string name_cell(const std::string& name) const {
    std::size_t width = width_of("variant");
    for (const auto& variant : section.variants) {
      width = std::max(width, width_of(printable(variant)));
    }
    return fmt::format("{:<{}}  ", printable(name), width);
  }

  std::string header() const {
    // A latency is followed by the place for its mark.
    const auto label = [](const Column& column, const std::string& text) {
      return printable(text) + (column.kind == Kind::latency ? " " : "");
    };
    const auto name = [&](const Column& column) { return label(column, column.name); };
    const auto unit = [&](const Column& column) { return label(column, column.unit); };
    std::string names = axis_cells(printable);
    std::string units = axis_cells([](const std::string&) { return ""; });
    if (!side_by_side) {
      return ended(names + name_cell("variant") + variant_cells("", name)) +
             ended(units + name_cell("") + variant_cells("", unit));
    }
    std::string variants = units;
    for (const std::string& variant : section.variants) {
      const std::string cells = variant_cells(variant, name);
      variants += fmt::format("{:-^{}}  ", " " + printable(variant) + " ", width_of(cells) - 2);
      names += cells;
      units += variant_cells(variant, unit);
    }
    return ended(variants) + ended(names) + ended(units);
  }

  bool fits() const {
    const auto lines = printable_lines(header());
    return std::all_of(lines.begin(), lines.end(),
                       [](const std::string& line) { return width_of(line) <= page_width; });
  }

  std::string details(const Row& row) const {
    std::vector<std::string> figures;
    for (const Column& column : overflow) {
      const std::string cell = column.cell(row);
      if (cell.empty()) continue;
      figures.emplace_back(trim(fmt::format("{} {} {}", column.name, cell, column.unit)));
    }
    std::string lines = wrapped(join(figures), 4);
    for (const std::string& output : output_lines(row)) {
      lines += wrapped(row.variant + " " + output, 4);
    }
    return lines;
  }

  std::string lines(const Rows& rows) const {
    const auto cells = [&](const std::string& variant, const Row* row) {
      return variant_cells(variant, [&](const Column& column) {
        return row != nullptr ? column.cell(*row) : std::string();
      });
    };
    std::string line = axis_cells([&](const auto& axis) { return axis_label(*rows[0], axis); });
    std::string text;
    if (side_by_side) {
      for (const std::string& variant : section.variants) {
        const auto found = std::find_if(rows.begin(), rows.end(),
                                        [&](const Row* row) { return row->variant == variant; });
        line += cells(variant, found == rows.end() ? nullptr : *found);
      }
      text = ended(line);
    }
    for (const Row* row : rows) {
      if (!side_by_side) text += ended(line + name_cell(row->variant) + cells(row->variant, row));
      text += details(*row);
    }
    return text;
  }
};

/// The richest layout that fits the page.
Layout choose_layout(const Section& section, const std::vector<std::size_t>& axis_widths,
                     const std::vector<Column>& wanted) {
  Layout layout{section, axis_widths, wanted, true};
  const auto fits_without = [&](Kind kind) {
    std::erase_if(layout.columns, [&](const Column& column) { return column.kind == kind; });
    return layout.fits();
  };
  if (layout.fits() || fits_without(Kind::spread) || fits_without(Kind::rate)) return layout;

  layout.side_by_side = false;
  layout.columns = wanted;
  while (layout.columns.size() > 1 && !layout.fits()) {
    layout.overflow.insert(layout.overflow.begin(), layout.columns.back());
    layout.columns.pop_back();
  }
  return layout;
}

std::vector<std::size_t> axis_widths_of(const Section& section) {
  std::vector<std::size_t> widths;
  for (const std::string& axis : section.axes) {
    std::size_t width = width_of(printable(axis));
    for (const Rows& rows : section.cases) {
      width = std::max(width, axis_label(*rows.front(), axis).size());
    }
    widths.push_back(width);
  }
  return widths;
}

}  // namespace

std::string banner(const Results& results) {
  std::string text;
  for (const MetadataEntry& entry : main_metadata(results)) {
    text += wrapped(fmt::format("{:<9} {}", entry.name, printable(entry.value)));
  }
  return text;
}

TerminalReport::TerminalReport(const Results& results)
    : results_(results), sections_(sections_of(rows_of(results))), chooser_(results) {
  for (std::size_t i = 0; i < sections_.size(); ++i) {
    for (const Rows& rows : sections_[i].cases) section_of_[rows.front()] = i;
  }
}

std::string TerminalReport::case_lines(std::size_t first_row, std::size_t row_count) {
  Rows rows;
  for (std::size_t i = 0; i < row_count; ++i) rows.push_back(&results_.rows.at(first_row + i));
  return lines_of(sections_[section_of_.at(rows.at(0))], rows);
}

std::string TerminalReport::all_lines() {
  std::string text;
  for (const Section& section : sections_) {
    for (const Rows& rows : section.cases) text += lines_of(section, rows);
  }
  return text;
}

std::string TerminalReport::lines_of(const Section& section, const Rows& variants) {
  std::string text;
  if (current_ != &section) {
    current_ = &section;
    chooser_ = ColumnChooser(results_);
    for (const Row* row : rows_of(section)) chooser_.consider(*row);
    axis_widths_ = axis_widths_of(section);
    header_.clear();
    text = '\n' + wrapped(printable(section.title));
  }
  // A case can bring a figure that none before it had, as when those were skipped.
  for (const Row* row : variants) chooser_.consider(*row);
  const Layout layout = choose_layout(section, axis_widths_, chooser_.columns());
  if (std::string header = layout.header(); header != header_) {
    header_ = std::move(header);
    text += header_;
  }
  return text + layout.lines(variants);
}

std::string TerminalReport::summary() const {
  std::string text;
  if (const std::string marks = legend(rows_of(results_)); !marks.empty())
    text = '\n' + wrapped(marks);
  text += as_text(winners(results_, sections_));
  // The worst comes last, where a terminal leaves it in view.
  const std::vector<Notes> all = problems(results_);
  for (auto notes = all.rbegin(); notes != all.rend(); ++notes) text += as_text(*notes);
  return text + '\n' + wrapped(totals(results_));
}

}  // namespace ranksweep
