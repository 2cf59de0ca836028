#include "analysis/report/display.hpp"
#include "analysis/report/formats.hpp"
#include "analysis/report/table.hpp"

namespace ranksweep {
namespace {

std::string markdown_joined(std::vector<std::string> pieces, std::string_view separator) {
  for (std::string& piece : pieces) piece = markdown_text(piece);
  return join(pieces, separator);
}

}  // namespace

std::string as_markdown(const Table& table) {
  if (table.lines.empty()) return '\n' + markdown_text(table.title) + '\n';
  const auto line = [](const auto& cells) { return "| " + markdown_joined(cells, " | ") + " |\n"; };
  std::string text = "\n### " + markdown_text(table.title) + "\n\n" + line(table.heads) + '|';
  for (std::size_t i = 0; i < table.heads.size(); ++i) {
    text += table.text_columns.contains(i) ? ":--|" : "--:|";
  }
  text += '\n';
  for (const auto& cells : table.lines) text += line(cells);
  return text;
}

std::string as_markdown(const Notes& notes) {
  if (notes.entries.empty()) return "";
  // In a cell, no line of a message can start a list or a heading.
  std::string text = "\n### " + notes.title + "\n\n| rows | |\n|:--|:--|\n";
  for (const Note& note : notes.entries) {
    text += "| " + markdown_joined(note.subjects, "<br>") + " | " +
            markdown_joined(printable_lines(note.text), "<br>") + " |\n";
  }
  return text;
}

void write_markdown(std::ostream& out, const Results& results, const ColumnNames& columns) {
  out << "**" << totals(results) << "**\n\n";
  for (const MetadataEntry& entry : main_metadata(results)) {
    out << "- " << entry.name << ": " << markdown_text(entry.value) << '\n';
  }
  for (const Notes& notes : problems(results)) out << as_markdown(notes);
  const std::vector<Section> sections = sections_of(rows_of(results));
  out << as_markdown(winners(sections)) << as_markdown(algorithms(sections))
      << as_markdown(unpaired_speedups(sections));
  for (const Section& section : sections) {
    out << as_markdown(section_table(section, {results, columns}));
  }
  if (const std::string marks = legend(rows_of(results)); !marks.empty()) {
    out << '\n' << markdown_text(marks) << '\n';
  }
}

}  // namespace ranksweep
