// Renders a document as one HTML page.
#include "analysis/report/html/page.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "analysis/report/display.hpp"
#include "analysis/report/document.hpp"

namespace ranksweep {
namespace {

/// Draws the change as a dot on its interval, over the band that the threshold allows.
std::string interval_picture(const ChangePlot& plot, const ChangePlot::Line& line) {
  if (!line.change) return "";
  const auto x = [&](double value) { return 80 + 75 * std::clamp(value / plot.range, -1.0, 1.0); };
  const Interval interval = line.interval.value_or(Interval{*line.change, *line.change});
  return fmt::format(
      R"(<svg class="interval" viewBox="0 0 160 22" role="img"><title>{}</title>)"
      R"(<rect x="{:.1f}" width="{:.1f}" height="22"/><path class="zero" d="M80 0v22"/>)"
      R"(<path d="M{:.1f} 11H{:.1f}"/><circle cx="{:.1f}" cy="11" r="3.5"/></svg>)",
      html_text(line.tooltip), x(-plot.threshold), x(plot.threshold) - x(-plot.threshold),
      x(interval.low), x(interval.high), x(*line.change));
}

std::string html_rows(const Table& table) {
  const ChangePlot& plot = table.plot;
  const auto cells = [&](const auto& line, const char* tag, const std::string& picture) {
    std::string html;
    for (std::size_t i = 0; i < line.size(); ++i) {
      html += html_element(tag, line[i], table.text_columns.contains(i) ? "text" : "");
      // The picture follows the row's name, where a narrow screen still shows it.
      if (!plot.lines.empty() && i == *table.text_columns.begin()) html += picture;
    }
    return html + "</tr>\n";
  };
  const std::string scale =
      fmt::format("<th class=\"scale\">&minus;{0:g}% to +{0:g}%</th>", plot.range);
  std::string html = "<tr>" + cells(table.heads, "th", scale);
  for (std::size_t i = 0; i < table.lines.size(); ++i) {
    if (plot.lines.empty()) {
      html += "<tr>" + cells(table.lines[i], "td", "");
    } else {
      html += fmt::format("<tr class=\"{}\">", html_text(plot.lines[i].verdict)) +
              cells(table.lines[i], "td", "<td>" + interval_picture(plot, plot.lines[i]) + "</td>");
    }
  }
  return html;
}

std::string as_html(const Headline& headline) {
  return html_element("p", headline.text, headline.is_bad ? "outcome bad" : "outcome");
}

std::string as_html(const Heading& heading) {
  const std::string id = heading.anchor.empty() ? "" : " id=\"" + html_text(heading.anchor) + '"';
  return fmt::format("<h{0}{1}>{2}</h{0}>", heading.level, id, html_text(heading.text));
}

std::string as_html(const Paragraph& paragraph) {
  std::string html;
  for (const std::string& sentence : paragraph.sentences) {
    if (!sentence.empty()) html += html_element("p", sentence, paragraph.is_muted ? "muted" : "");
  }
  return html;
}

std::string as_html(const Metadata& metadata) {
  std::vector<std::string> values;
  for (const MetadataEntry& entry : metadata) values.push_back(entry.value);
  return html_element("p", join(values, "; "), "muted");
}

std::string as_html(const Notes& notes) {
  if (notes.entries.empty()) return "";
  std::string html = fmt::format(R"(<section class="notes {}">{}<dl tabindex="0">)",
                                 notes.is_bad ? "bad" : "", html_element("h3", notes.title));
  for (const Note& note : notes.entries) {
    for (const std::string& subject : note.subjects) html += html_element("dt", subject);
    for (const std::string& line : printable_lines(note.text)) html += html_element("dd", line);
  }
  return html + "</dl></section>\n";
}

std::string as_html(const Commands& commands) {
  Notes notes{commands.title};
  for (const auto& [label, lines] : commands.steps) {
    Note& note = notes.entries.emplace_back(Note{{label}});
    for (const std::string& line : lines) note.text += printable(line) + '\n';
  }
  return as_html(notes);
}

std::string as_html(const Table& table) {
  const std::string html =
      fmt::format("<div class=\"scroll{}\"><table>{}</table></div>\n{}",
                  table.is_all_text() ? " prose" : "", html_rows(table), as_html(table.legend));
  if (table.fold != Table::Fold::none) {
    return fmt::format("<details{}>{}{}</details>\n",
                       table.fold == Table::Fold::open ? " open" : "",
                       html_element("summary", table.title), html);
  }
  return table.title.empty() ? html
                             : as_html(Heading{table.title, table.is_all_text() ? 2 : 3}) + html;
}

std::string as_html(const ResultTables& rows) {
  std::string html;
  for (const Table& table : rows.tables()) html += as_html(table);
  return html;
}

std::string as_html(const Figures& figures) {
  return fmt::format("<div class=\"{}\">{}</div>\n", figures.is_large ? "matrix" : "charts",
                     figures.html);
}

std::string links_to_headings(const std::vector<Document::Block>& blocks) {
  std::string links;
  for (const Document::Block& block : blocks) {
    const auto* heading = std::get_if<Heading>(&block);
    if (heading == nullptr || heading->anchor.empty()) continue;
    links += fmt::format(R"(<a href="#{}">{}</a>)", html_text(heading->anchor),
                         html_text(heading->text));
  }
  return links.empty() ? "" : "<nav>" + links + "</nav>\n";
}

}  // namespace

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

std::string render_html(const Document& document) {
  std::string html = fmt::format(
      "{0}{1}</title><style>{2}</style></head>\n"
      "<body><main><p class=\"muted\">ranksweep</p><h1>{1}</h1>\n",
      page_opening, html_text(document.title), page_style());
  for (const auto* part :
       {&document.summary, &document.context, &document.findings, &document.body}) {
    html += links_to_headings(*part);
    for (const Document::Block& block : *part)
      html += std::visit([](const auto& held) { return as_html(held); }, block);
  }
  return html += "</main></body></html>\n";
}

}  // namespace ranksweep
