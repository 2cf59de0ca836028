// Renders a document for a terminal.
#include <algorithm>

#include <fmt/format.h>

#include "analysis/report/document.hpp"
#include "analysis/report/terminal_report.hpp"

namespace ranksweep {
namespace {

std::string terminal_line(std::string_view text, std::size_t indent = 0) {
  return wrapped(printable(text), indent);
}

std::string aligned_columns(const Table& table) {
  std::vector<std::size_t> widths(table.heads.size());
  for (const auto& cells : table.lines) {
    for (std::size_t i = 0; i < cells.size(); ++i) {
      widths[i] = std::max(widths[i], width_of(printable(cells[i])));
    }
  }
  std::string text;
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
  std::ranges::for_each(table.lines, add_line);
  return text;
}

std::string as_terminal(const Headline& headline) { return terminal_line(headline.text); }
std::string as_terminal(const Heading& heading) { return "## " + printable(heading.text) + '\n'; }
std::string as_terminal(const Figures& /*figures*/) { return ""; }

std::string as_terminal(const Paragraph& paragraph) {
  std::string text;
  for (const std::string& sentence : paragraph.sentences) text += terminal_line(sentence);
  return text;
}

std::string as_terminal(const Metadata& metadata) {
  std::string text;
  for (const auto& [name, value] : metadata)
    text += terminal_line(fmt::format("{:<9} {}", name, value));
  return text;
}

std::string as_terminal(const Notes& notes) {
  if (notes.entries.empty()) return "";
  std::string text = terminal_line(notes.title);
  for (const Note& note : notes.entries) {
    for (const std::string& subject : note.subjects) text += terminal_line(subject, 2);
    text += wrapped(note.text, note.subjects.empty() ? 2 : 4);
  }
  return text;
}

std::string as_terminal(const Commands& commands) {
  std::string text;
  for (const auto& [label, lines] : commands.steps) {
    text += terminal_line(label);
    for (const std::string& line : lines) text += "  " + printable(line) + '\n';
  }
  return text;
}

std::string as_terminal(const Table& table) {
  std::string text = terminal_line(table.title);
  if (!table.is_all_text()) return text + aligned_columns(table) + as_terminal(table.legend);
  // A list of devices or a variable's value can be too long for any column.
  for (const auto& cells : table.lines)
    text += terminal_line(cells[0] + ": " + join({cells.begin() + 1, cells.end()}, "  ->  "), 2);
  return text + as_terminal(table.legend);
}

std::string as_terminal(const ResultTables& rows) {
  // The blank line before the first section is the caller's to write.
  return TerminalReport(*rows.results, rows.columns).all_lines().erase(0, 1);
}

}  // namespace

std::string render_terminal(const Document& document) {
  std::string text;
  const char* gap = "\n";
  const auto add = [&](const Document::Block& block) {
    const std::string lines = std::visit([](const auto& held) { return as_terminal(held); }, block);
    if (!lines.empty()) text += (text.empty() ? "" : gap) + lines;
    return !lines.empty();
  };
  std::for_each(document.context.rbegin(), document.context.rend(), add);
  std::ranges::for_each(document.body, add);
  std::for_each(document.findings.rbegin(), document.findings.rend(), add);
  // The summary is one paragraph.
  for (auto block = document.summary.rbegin(); block != document.summary.rend(); ++block) {
    if (add(*block)) gap = "";
  }
  return text;
}

}  // namespace ranksweep
