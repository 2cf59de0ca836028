#include "analysis/report/terminal_report.hpp"

#include "analysis/report/notes.hpp"
#include "analysis/report/results_document.hpp"

namespace ranksweep {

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
    chooser_ = ColumnChooser(results_, columns_);
    for (const Row* row : rows_of(section)) chooser_.consider(*row);
    layout_.reset();
    header_.clear();
    text = '\n' + wrapped(printable(section.title));
  }
  // A case can bring a figure that none before it had, as when those were skipped.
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
