#include "launcher/report/columns.hpp"
#include "launcher/report/display.hpp"
#include "launcher/report/formats.hpp"
#include "launcher/report/notes.hpp"

namespace ranksweep {
namespace {

void write_markdown_notes(std::ostream& out, const Notes& notes) {
  if (notes.entries.empty()) return;
  // In a cell, no line of a message can start a list or a heading.
  const auto cell = [](std::vector<std::string> lines) {
    for (std::string& line : lines) line = markdown_text(line);
    return join(lines, "<br>");
  };
  out << "\n### " << notes.title << "\n\n| rows | |\n|:--|:--|\n";
  for (const Note& note : notes.entries) {
    out << "| " << cell(note.subjects) << " | " << cell(printable_lines(note.text)) << " |\n";
  }
}

void write_markdown_section(std::ostream& out, const Results& results, const Section& section) {
  ColumnChooser chooser(results);
  bool has_outputs = false;
  for (const Rows& rows : section.cases) {
    for (const Row* row : rows) {
      chooser.consider(*row);
      has_outputs |= !row->outputs.empty();
    }
  }
  std::vector<Column> columns = chooser.columns();
  if (has_outputs) {
    const auto outputs = [](const Row& row) { return join(output_lines(row), "; "); };
    columns.push_back({Column::Kind::extra, "outputs", "", outputs});
  }

  std::vector<std::string> names = section.axes;
  names.emplace_back("variant");
  for (const Column& column : columns) {
    const bool joined = column.unit.empty() || column.unit.starts_with('/');
    names.push_back(column.name + (joined ? column.unit : " (" + column.unit + ")"));
  }
  out << "\n### " << markdown_text(section.title) << "\n\n" << markdown_row(names) << '|';
  for (std::size_t i = 0; i < names.size(); ++i)
    out << (i == section.axes.size() ? ":--|" : "--:|");
  out << '\n';
  for (const Rows& rows : section.cases) {
    for (const Row* row : rows) {
      std::vector<std::string> cells;
      cells.reserve(names.size());
      for (const std::string& axis : section.axes) cells.push_back(axis_label(*row, axis));
      cells.push_back(row->variant);
      for (const Column& column : columns) cells.emplace_back(trim(column.cell(*row)));
      out << markdown_row(cells);
    }
  }
}

}  // namespace

void write_markdown(std::ostream& out, const Results& results) {
  out << "**" << totals(results) << "**\n\n";
  for (const Fact& fact : main_facts(results)) {
    out << "- " << fact.name << ": " << markdown_text(fact.value) << '\n';
  }
  const std::vector<Notes> all = problems(results);
  for (auto notes = all.rbegin(); notes != all.rend(); ++notes) write_markdown_notes(out, *notes);
  const std::vector<Section> sections = sections_of(rows_of(results));
  write_markdown_notes(out, winners(results, sections));
  for (const Section& section : sections) write_markdown_section(out, results, section);
  if (const std::string marks = legend(results); !marks.empty()) {
    out << '\n' << markdown_text(marks) << '\n';
  }
}

}  // namespace ranksweep
