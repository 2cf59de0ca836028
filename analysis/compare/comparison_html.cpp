#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "analysis/compare/caveats.hpp"
#include "analysis/compare/comparison_tables.hpp"
#include "analysis/report/html/page.hpp"

namespace ranksweep {
namespace {

/// The change at either edge of every picture. One wild row must not flatten all others.
double reach_of(const Comparison& comparison) {
  const double threshold = comparison.criteria.threshold_pct;
  double reach = std::max(2 * threshold, 1.0);
  for (const Change& change : comparison.changes) {
    reach = std::max(reach, std::abs(change.pct_change().value_or(0)));
    if (change.interval) reach = std::max({reach, -change.interval->low, change.interval->high});
  }
  return std::ceil(std::min(reach * 1.05, std::max(100.0, 2 * threshold)));
}

/// The change as a dot on its interval, over the band that the threshold allows.
std::string interval_picture(const Change& change, const Comparison& comparison, double reach,
                             const std::string& hover) {
  const auto pct = change.pct_change();
  if (!pct) return "";
  const auto x = [&](double value) { return 80 + 75 * std::clamp(value / reach, -1.0, 1.0); };
  const double threshold = comparison.criteria.threshold_pct;
  const Interval interval = change.interval.value_or(Interval{*pct, *pct});
  return fmt::format(
      R"(<svg class="interval" viewBox="0 0 160 22" role="img"><title>{}</title>)"
      R"(<rect x="{:.1f}" width="{:.1f}" height="22"/><path class="zero" d="M80 0v22"/>)"
      R"(<path d="M{:.1f} 11H{:.1f}"/><circle cx="{:.1f}" cy="11" r="3.5"/></svg>)",
      html_text(hover), x(-threshold), x(threshold) - x(-threshold), x(interval.low),
      x(interval.high), x(*pct));
}

std::string change_table(const ChangeTable& changes, const Comparison& comparison, double reach) {
  const Table& table = changes.table;
  if (table.lines.empty()) return html_element("p", table.title);
  if (changes.changes.empty()) return html_element("h3", table.title) + html_table(table);
  // The picture follows the row's name, where a narrow screen still shows it.
  const std::size_t column = *table.text_columns.begin() + 1;
  const auto with_picture = [&](std::vector<std::string> cells, std::string picture) {
    cells.insert(cells.begin() + static_cast<std::ptrdiff_t>(column), std::move(picture));
    return join(cells, "");
  };
  std::string html = html_element("h3", table.title) + "<div class=\"scroll\"><table><tr>";
  html += with_picture(html_cells(table, table.heads, "th"),
                       fmt::format("<th class=\"scale\">&minus;{0:g}% to +{0:g}%</th>", reach));
  for (std::size_t i = 0; i < table.lines.size(); ++i) {
    const Change& change = *changes.changes[i];
    const std::vector<std::string>& line = table.lines[i];
    const std::string hover = join({line.end() - 3, line.end()}, "  ");
    html += fmt::format("</tr>\n<tr class=\"{}\">", name_of(change.verdict));
    html += with_picture(html_cells(table, line, "td"),
                         "<td>" + interval_picture(change, comparison, reach, hover) + "</td>");
  }
  return html + "</tr></table></div>\n";
}

}  // namespace

void write_comparison_html(std::ostream& out, const Comparison& comparison,
                           const std::string& title) {
  out << page_start(title)
      << html_element("p", outcome_line(comparison),
                      comparison.outcome() == Outcome::failed ? "outcome bad" : "outcome")
      << html_element("p", geometric_mean_line(comparison));
  for (const std::string& note : comparison.notes) out << html_element("p", note);
  if (!comparison.differences.empty()) {
    const Table differences = difference_table(comparison);
    out << html_element("h2", differences.title) << html_table(differences);
  }
  out << html_notes(caveats(comparison)) << html_notes(verdict_reasons(comparison))
      << html_element("h2", "Changes")
      << html_element(
             "p",
             "A dot is the change, its line the 95% interval, and the grey band the threshold.",
             "muted");
  const double reach = reach_of(comparison);
  for (const ChangeTable& changes : change_tables(comparison)) {
    out << change_table(changes, comparison, reach);
  }
  out << page_end;
}

}  // namespace ranksweep
