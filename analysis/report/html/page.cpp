#include "analysis/report/html/page.hpp"

#include <fmt/format.h>

#include "analysis/report/display.hpp"

namespace ranksweep {

std::string html_text(std::string_view text) {
  std::string escaped;
  for (const char c : printable(text)) {
    switch (c) {
      case '&': escaped += "&amp;"; break;
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      case '"': escaped += "&quot;"; break;
      case '\'': escaped += "&#39;"; break;
      default: escaped += c;
    }
  }
  return escaped;
}

std::string html_element(std::string_view tag, std::string_view text, std::string_view classes) {
  if (classes.empty()) return fmt::format("<{0}>{1}</{0}>", tag, html_text(text));
  return fmt::format(R"(<{0} class="{1}">{2}</{0}>)", tag, classes, html_text(text));
}

std::string page_start(std::string_view title) {
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>ranksweep: {0}</title><style>{1}</style></head>
<body><main><p class="muted">ranksweep</p><h1>{0}</h1>
)",
                     html_text(title), page_style());
}

std::vector<std::string> html_cells(const Table& table, const std::vector<std::string>& line,
                                    std::string_view tag) {
  std::vector<std::string> cells;
  cells.reserve(line.size());
  for (const std::string& text : line) {
    cells.push_back(
        html_element(tag, text, table.text_columns.contains(cells.size()) ? "text" : ""));
  }
  return cells;
}

std::string html_table(const Table& table) {
  const bool is_prose = table.text_columns.size() == table.heads.size();
  std::string html = is_prose ? R"(<div class="scroll prose">)" : R"(<div class="scroll">)";
  html += "<table><tr>" + join(html_cells(table, table.heads, "th"), "") + "</tr>\n";
  for (const auto& line : table.lines) {
    html += "<tr>" + join(html_cells(table, line, "td"), "") + "</tr>\n";
  }
  return html + "</table></div>\n";
}

std::string html_notes(const Notes& notes, std::string_view classes) {
  if (notes.entries.empty()) return "";
  std::string html = fmt::format(R"(<section class="notes {}">{}<dl tabindex="0">)", classes,
                                 html_element("h3", notes.title));
  for (const Note& note : notes.entries) {
    for (const std::string& subject : note.subjects) html += html_element("dt", subject);
    for (const std::string& line : printable_lines(note.text)) html += html_element("dd", line);
  }
  return html + "</dl></section>\n";
}

}  // namespace ranksweep
