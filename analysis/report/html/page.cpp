// Renders a document as one HTML page.
#include "analysis/report/html/page.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "analysis/report/document.hpp"
#include "analysis/text.hpp"

namespace ranksweep {
namespace {

// The series colours are Okabe and Ito's, which stay apart in the common kinds of colour blindness.
constexpr std::string_view page_style = R"css(
:root { color-scheme: light dark; --page: #fff; --card: #f7f8fa; --ink: #1b1f24; --muted: #59636e;
  --grid: #dde1e6; --blue: #0072b2; --red: #c85200; --amber: #c98a00; }
@media (prefers-color-scheme: dark) {
  :root { --page: #11151a; --card: #1a2027; --ink: #e6eaee; --muted: #9aa5b1;
    --grid: #303942; --blue: #3d9be0; --red: #f0782a; --amber: #f0c040; }
}
.s0 { color: var(--blue); } .s1 { color: var(--red); } .s2 { color: #009e73; }
.s3 { color: #cc79a7; } .s4 { color: var(--amber); } .s5 { color: #6cc5f0; }
.s6 { color: var(--ink); }
.d1 { --dash: 6 4; } .d2 { --dash: 1.5 3.5; } .d3 { --dash: 9 3 2 3; }

body { margin: 0; background: var(--page); color: var(--ink); font: 15px/1.45 system-ui, sans-serif; }
main { max-width: 1500px; margin: auto; padding: 16px clamp(10px, 3vw, 32px) 48px;
  overflow-wrap: anywhere; }
h1 { font-size: 24px; margin: 0 0 8px; }
h2 { font-size: 20px; margin: 32px 0 8px; border-bottom: 1px solid var(--grid); }
h3 { font-size: 15px; margin: 22px 0 8px; }
p { margin: 4px 0; }
a { color: var(--blue); }
nav { display: flex; flex-wrap: wrap; gap: 4px 16px; margin-top: 12px; }
summary { cursor: pointer; margin-top: 6px; }
.muted, summary, th, dd { color: var(--muted); }
.outcome { font-size: 18px; font-weight: 600; }
.outcome.bad, .notes.bad h3 { color: var(--red); }

.notes { margin: 12px 0; padding: 8px 12px; background: var(--card);
  border-left: 4px solid var(--muted); }
.notes.bad { border-color: var(--red); }
.notes h3 { margin: 0; }
dl { margin: 0; max-height: 18em; overflow: auto; font-size: 14px; }
dd { margin-left: 16px; white-space: pre-wrap; font: 13px/1.5 ui-monospace, monospace; }

.scroll { overflow-x: auto; }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; }
th, td { padding: 0 8px; height: 22px; text-align: right; white-space: nowrap;
  border-bottom: 1px solid var(--grid); }
.text { text-align: left; }
.prose td, .prose th { white-space: normal; min-width: 6em; vertical-align: top; }
tr:hover td { background: var(--card); }
.worse, .missing, .broken { color: var(--red); font-weight: 600; }
.better { color: var(--blue); font-weight: 600; }
.scale { text-align: center; }
.interval { display: block; width: 160px; fill: currentColor; }
.interval rect { fill: var(--grid); }
.interval path { stroke: currentColor; stroke-width: 2; }
.interval .zero { stroke: var(--muted); stroke-width: 1; }

.charts { display: grid; gap: 12px; grid-template-columns: repeat(auto-fill, minmax(min(100%, 340px), 1fr));
  content-visibility: auto; contain-intrinsic-size: auto 320px; }
figure { margin: 0; padding: 8px 6px; background: var(--card); border-radius: 6px; min-width: 0; }
figcaption { padding: 0 6px; font-size: 13px; font-weight: 600; }
figure > svg { display: block; width: 100%; font-size: 11px; }
figure text { fill: var(--muted); }
.end { text-anchor: end; }
.middle { text-anchor: middle; }
.grid { stroke: var(--grid); fill: none; }
.level { stroke: var(--muted); }
.line { fill: none; stroke: currentColor; stroke-width: 1.8; stroke-dasharray: var(--dash, none); }
.band { fill: currentColor; opacity: .18; }
.dots { fill: currentColor; }
.faint { color: var(--muted); opacity: .45; }
.faint .line { stroke-width: .8; }
.faint .band { display: none; }
.key { display: flex; flex-wrap: wrap; gap: 0 12px; padding: 0 6px; font-size: 12px; }
.key svg { width: 26px; height: 10px; margin-right: 4px; }
.probe { outline: none; }
.probe > rect { fill: transparent; }
.probe:hover > rect, .probe:focus > rect { fill: #8882; }
.tip { display: none; pointer-events: none; font-family: ui-monospace, monospace; font-size: 10px; }
.probe:hover .tip, svg:not(:hover) .probe:focus .tip { display: block; }
.tip rect { fill: var(--page); stroke: var(--grid); }
.tip text { fill: var(--ink); white-space: pre; }
.matrix { max-width: 620px; margin-top: 12px; }
.pair-ok { fill: var(--blue); } .pair-slow { fill: var(--red); }
.pair-dead { fill: var(--ink); } .pair-wrong { fill: #cc79a7; }
.pair-unstable { fill: var(--amber); }
.heat { fill: var(--red); }
.heat rect:hover { stroke: var(--ink); }
)css";

// It undoes what Jupyter does to tables and lists, whose theme may differ from the system's.
constexpr std::string_view fragment_style = R"css(
& { padding: 8px; width: 100%; box-sizing: border-box; }
table { margin-left: 0; color: inherit; }
tr { background: none !important; }
dt, dd { float: none; width: auto; }
)css";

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

std::string blocks_as_html(const Document& document) {
  std::string html;
  for (const auto* part :
       {&document.summary, &document.context, &document.findings, &document.body}) {
    html += links_to_headings(*part);
    for (const Document::Block& block : *part)
      html += std::visit([](const auto& held) { return as_html(held); }, block);
  }
  return html;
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
  return fmt::format(
      "{0}{1}</title><style>{2}</style></head>\n"
      "<body><main><p class=\"muted\">ranksweep</p><h1>{1}</h1>\n{3}</main></body></html>\n",
      page_opening, html_text(document.title), page_style, blocks_as_html(document));
}

std::string render_html_fragment(const Document& document) {
  // Nested in one rule, the page's style reaches nothing around the fragment.
  const std::string style = replace_all(replace_all(page_style, ":root", "&"), "\nbody {", "\n& {");
  return fmt::format("<div class=\"ranksweep\"><style>div.ranksweep {{{}{}}}</style>\n{}</div>\n",
                     style, fragment_style, blocks_as_html(document));
}

}  // namespace ranksweep
