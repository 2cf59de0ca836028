// Renders a document as GitHub's Markdown.
#include <fmt/format.h>

#include "analysis/report/document.hpp"
#include "analysis/text.hpp"

namespace ranksweep {
namespace {

/// Escapes text so that it shows as it is, also in a table's cell.
std::string markdown_text(std::string_view text) {
  const std::string plain = printable(text);
  const auto in_word = [&](std::size_t i) {
    return i < plain.size() && std::isalnum(static_cast<unsigned char>(plain[i])) != 0;
  };
  std::string escaped;
  for (std::size_t i = 0; i < plain.size(); ++i) {
    const char c = plain[i];
    if (c == '<' || c == '>' || c == '&') {
      escaped += c == '<' ? "&lt;" : c == '>' ? "&gt;" : "&amp;";
      continue;
    }
    const bool is_markup = std::string_view("\\`*[]|~#$").find(c) != std::string_view::npos;
    if (is_markup || (c == '_' && !(in_word(i - 1) && in_word(i + 1)))) escaped += '\\';
    escaped += c;
    // GitHub finds mentions after it has undone escapes; a word joiner keeps it from notifying.
    if (c == '@') escaped += "&#8288;";
  }
  return escaped;
}

std::string markdown_joined(std::vector<std::string> pieces, std::string_view separator) {
  for (std::string& piece : pieces) piece = markdown_text(piece);
  return join(pieces, separator);
}

// Each block that has any text begins with a blank line.

std::string as_markdown(const Figures& /*figures*/) { return ""; }

std::string as_markdown(const Headline& headline) {
  return "\n**" + markdown_text(headline.text) + "**\n";
}

std::string as_markdown(const Heading& heading) {
  return fmt::format("\n{:#<{}} {}\n", "", heading.level, markdown_text(heading.text));
}

std::string as_markdown(const Paragraph& paragraph) {
  std::string text;
  for (const std::string& sentence : paragraph.sentences) {
    if (!sentence.empty()) text += '\n' + markdown_text(sentence) + '\n';
  }
  return text;
}

std::string as_markdown(const Metadata& metadata) {
  std::string text = metadata.empty() ? "" : "\n";
  for (const auto& [name, value] : metadata)
    text += "- " + markdown_joined({name, value}, ": ") + '\n';
  return text;
}

std::string as_markdown(const Notes& notes) {
  if (notes.entries.empty()) return "";
  const bool is_list = notes.entries.front().subjects.empty();
  // In a cell, no line of a message can start a list or a heading.
  std::string text =
      as_markdown(Heading{notes.title, 3}) + (is_list ? "\n" : "\n| rows | |\n|:--|:--|\n");
  for (const Note& note : notes.entries) {
    const std::vector<std::string> lines = printable_lines(note.text);
    text += is_list ? "- " + markdown_joined(lines, "\n- ") + '\n'
                    : fmt::format("| {} | {} |\n", markdown_joined(note.subjects, "<br>"),
                                  markdown_joined(lines, "<br>"));
  }
  return text;
}

std::string as_markdown(const Commands& commands) {
  std::string text = as_markdown(Heading{commands.title, 3});
  for (const auto& [label, lines] : commands.steps) {
    text += as_markdown(Paragraph{{label}}) + '\n';
    // No text can end an indented block, as it could end a fenced one.
    for (const std::string& line : lines) text += "    " + printable(line) + '\n';
  }
  return text;
}

std::string as_markdown(const Table& table) {
  const auto line = [](const auto& cells) { return "| " + markdown_joined(cells, " | ") + " |\n"; };
  std::string text = as_markdown(Heading{table.title, 3}) + '\n' + line(table.heads) + '|';
  for (std::size_t i = 0; i < table.heads.size(); ++i) {
    text += table.text_columns.contains(i) ? ":--|" : "--:|";
  }
  text += '\n';
  for (const auto& cells : table.lines) text += line(cells);
  return text + as_markdown(table.legend);
}

std::string as_markdown(const ResultTables& rows) {
  std::string text;
  for (const Table& table : rows.tables()) text += as_markdown(table);
  return text;
}

}  // namespace

std::string render_markdown(const Document& document) {
  std::string text;
  for (const auto* part :
       {&document.summary, &document.context, &document.findings, &document.body}) {
    for (const Document::Block& block : *part)
      text += std::visit([](const auto& held) { return as_markdown(held); }, block);
  }
  return text.erase(0, 1);
}

}  // namespace ranksweep
