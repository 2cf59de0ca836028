#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "analysis/compare/caveats.hpp"
#include "analysis/compare/comparison.hpp"
#include "analysis/groups.hpp"
#include "analysis/report/columns.hpp"
#include "analysis/report/notes.hpp"

namespace ranksweep {
namespace {

/// "peak" alone says too little away from the heading of a column.
std::string label_of(const Metric& metric) {
  return &metric == &metric::peak_memory ? "peak memory" : metric.label;
}

/// "latency", "tokens/s"
std::string short_title_of(const Metric& metric) {
  return label_of(metric) + (metric.unit[0] == '/' ? metric.unit : "");
}

std::string percent_text(double pct) {
  if (std::abs(pct) < 0.05) return "0.0%";
  return std::abs(pct) < 1e5 ? fmt::format("{:+.1f}%", pct) : fmt::format("{:+.1e}%", pct);
}

/// With no more decimals than the value that it is a change of.
std::string delta_text(double delta, const std::string& before) {
  const bool has_few_digits = before == "0" || before.find('e') != std::string::npos;
  if (has_few_digits || std::abs(delta) >= 1e6) {
    return (delta < 0 ? "" : "+") + format_number(delta);
  }
  const std::size_t point = before.find('.');
  return fmt::format("{:+.{}f}", delta, point == std::string::npos ? 0 : before.size() - point - 1);
}

/// A line of `value_table`.
std::vector<std::string> value_cells(const Section& section, const ValuePair& pair, double scale) {
  const auto text = [&](std::optional<double> value) {
    return value ? format_number(*value * scale) : "-";
  };
  const auto delta = pair.delta();
  const auto pct = pair.pct_change();
  std::vector<std::string> cells = identity_cells(section, pair.rows.either());
  cells.insert(cells.end(), {text(pair.before), text(pair.after),
                             delta ? delta_text(*delta * scale, text(pair.before)) : "-",
                             pct ? percent_text(*pct) : "-"});
  return cells;
}

Table value_table(const Section& section, const std::string& what) {
  Table table{fmt::format("{}: {}", section.title, what), section.axes, {section.axes.size()}};
  table.heads.insert(table.heads.end(), {"variant", "before", "after", "delta", "change"});
  return table;
}

std::string verdict_cell(const Change& change) {
  std::string verdict(name_of(change.verdict));
  if (change.launches_needed) verdict += fmt::format(" ({})", *change.launches_needed);
  if (change.verdict == Verdict::same && change.is_significant) verdict += " (real but small)";
  return verdict + caveat_marks(change.rows);
}

/// The ends of such an interval say only that the row is noisy.
bool is_too_wide(const Change& change) {
  return change.verdict == Verdict::inconclusive && change.interval &&
         100 + change.interval->high > widest_interval_ratio * (100 + change.interval->low);
}

std::string interval_cell(const Change& change) {
  if (!change.interval) return "";
  if (is_too_wide(change)) return wide_interval;
  return percent_text(change.interval->low) + " to " + percent_text(change.interval->high);
}

Document::Block change_table(const Section& section, const std::vector<const Change*>& changes,
                             const ChangePlot& empty_plot) {
  const Metric& metric = *changes[0]->metric;
  if (std::ranges::none_of(changes, [](auto* change) { return change->before || change->after; })) {
    Groups<bool> verdicts;
    for (const Change* change : changes) verdicts[verdict_cell(*change)] = true;
    return Paragraph{{section.title + ": " + join(verdicts.keys())}};
  }
  Table table = value_table(section, with_unit(label_of(metric), metric.unit));
  table.heads.insert(table.heads.end(), {"95% interval", "verdict"});
  table.text_columns.insert(table.heads.size() - 1);
  table.plot = empty_plot;
  for (const Change* change : changes) {
    auto& line = table.lines.emplace_back(value_cells(section, *change, metric.scale));
    line.push_back(interval_cell(*change));
    line.push_back(verdict_cell(*change));
    table.plot.lines.push_back({change->pct_change(), change->interval,
                                std::string(name_of(change->verdict)),
                                join({line.end() - 3, line.end()}, "  ")});
  }
  return table;
}

Table shown_table(const Section& section, const std::vector<const ShownMetric*>& values) {
  Table table = value_table(section, values[0]->name);
  for (const ShownMetric* shown : values) table.lines.push_back(value_cells(section, *shown, 1));
  return table;
}

std::string verdict_counts(const Comparison& comparison) {
  // By metric, so that unchanged memory does not pass for unchanged speed.
  std::vector<std::string> metrics;
  for (const Metric* metric : judged_metrics) {
    std::map<Verdict, std::size_t> counts;
    for (const Change& change : comparison.changes) {
      if (change.metric == metric) ++counts[change.verdict];
    }
    std::vector<std::string> pieces;
    pieces.reserve(counts.size());
    for (const auto& [verdict, count] : counts) {
      pieces.push_back(fmt::format("{} {}", count, name_of(verdict)));
    }
    if (!pieces.empty()) metrics.push_back(short_title_of(*metric) + " " + join(pieces));
  }
  return join(metrics, "; ");
}

std::string way_to_settle(const Comparison& comparison) {
  constexpr int most_launches = 100;
  std::vector<int> needed;
  for (const Change& change : comparison.changes) {
    if (change.verdict != Verdict::inconclusive) continue;
    if (!change.interval && change.rows.either().benchmark == "measure")
      return "time both functions in one measure_variants, or pass no_stats=True";
    if (!change.interval) return "measure both sides with --launches 10, or pass --no-stats";
    if (change.launches_needed) needed.push_back(*change.launches_needed);
  }
  // A row that lies on the threshold asks for any number, so the largest is no advice.
  std::ranges::sort(needed);
  if (needed.empty() || needed[needed.size() / 2] > most_launches)
    return "use a quieter machine or another --threshold";
  return fmt::format("measure both sides with --launches {} or more", needed[needed.size() / 2]);
}

/// The change at either edge of every picture. One wild row must not flatten all others.
double plot_range(const Comparison& comparison) {
  const double threshold = comparison.criteria.threshold_pct;
  double range = std::max(2 * threshold, 1.0);
  for (const Change& change : comparison.changes) {
    range = std::max(range, std::abs(change.pct_change().value_or(0)));
    if (change.interval) range = std::max({range, -change.interval->low, change.interval->high});
  }
  return std::ceil(std::min(range * 1.05, std::max(100.0, 2 * threshold)));
}

/// A table for each metric of each section.
void add_change_tables(std::vector<Document::Block>& tables, const Comparison& comparison) {
  Rows rows;
  for (const RowPair& pair : comparison.rows) rows.push_back(&pair.either());
  std::map<const Row*, std::vector<const Change*>> changes_of;
  for (const Change& change : comparison.changes)
    changes_of[&change.rows.either()].push_back(&change);
  std::map<const Row*, std::vector<const ShownMetric*>> shown_of;
  for (const ShownMetric& shown : comparison.shown)
    shown_of[&shown.rows.either()].push_back(&shown);

  const ChangePlot plot{comparison.criteria.threshold_pct, plot_range(comparison)};
  // Memory and errors are usually the same on both sides, and their tables would bury the rest.
  const auto is_unchanged = [](const ValuePair* pair) { return pair->delta() == 0; };
  Groups<std::size_t> left_out;
  for (const Section& section : sections_of(rows)) {
    std::map<const Metric*, std::vector<const Change*>> judged;
    Groups<std::vector<const ShownMetric*>> unjudged;
    for (const Row* row : rows_of(section)) {
      for (const Change* change : changes_of[row]) judged[change->metric].push_back(change);
      for (const ShownMetric* shown : shown_of[row]) unjudged[shown->name].push_back(shown);
    }
    for (const Metric* metric : judged_metrics) {
      const std::vector<const Change*>& changes = judged[metric];
      if (changes.empty()) continue;
      if (metric == &metric::peak_memory && std::ranges::all_of(changes, is_unchanged)) {
        left_out["Peak memory is unchanged"] += changes.size();
      } else {
        tables.push_back(change_table(section, changes, plot));
      }
    }
    for (const auto& [name, values] : unjudged) {
      if (std::ranges::all_of(values, is_unchanged)) {
        left_out[name + " is unchanged"] += values.size();
      } else {
        tables.emplace_back(shown_table(section, values));
      }
    }
  }
  Paragraph rest;
  for (const auto& [what, count] : left_out)
    rest.sentences.push_back(fmt::format("{} in {}.", what, count_of(count, "row")));
  tables.emplace_back(std::move(rest));
}

Table difference_table(const Comparison& comparison) {
  Table table{"What differs between the runs", {"", "before", "after"}, {0, 1, 2}};
  for (const Difference& difference : comparison.differences) {
    const auto or_none = [](const std::string& value) { return value.empty() ? "-" : value; };
    table.lines.push_back({difference.name, or_none(difference.before), or_none(difference.after)});
  }
  return table;
}

Notes verdict_reasons(const Comparison& comparison) {
  struct Reason {
    const Change* first = nullptr;
    Rows rows;
  };
  Groups<Reason> reasons;
  int most_needed = 0;
  for (const Change& change : comparison.changes) {
    most_needed = std::max(most_needed, change.launches_needed.value_or(0));
    if (change.message.empty()) continue;
    Reason& reason =
        reasons[fmt::format("{} {}", name_of(change.verdict), failure_cause(change.message))];
    if (reason.rows.empty()) reason.first = &change;
    const Row* row = &change.rows.either();
    if (reason.rows.empty() || reason.rows.back() != row) reason.rows.push_back(row);
  }
  Notes notes{"Reasons"};
  for (const auto& entry : reasons) {
    const auto& [first, rows] = entry.second;
    notes.entries.push_back(
        {{fmt::format("{}: {}", name_of(first->verdict), name_rows(rows))}, first->message});
  }
  if (std::ranges::any_of(comparison.changes, is_too_wide)) {
    notes.entries.push_back(
        {{wide_interval},
         fmt::format("the 95% interval spans more than a factor of {}", widest_interval_ratio)});
  }
  if (most_needed > 0) {
    notes.entries.push_back(
        {{"inconclusive (N)"},
         fmt::format("about N launches of each side would settle that row; the largest N is {}",
                     most_needed)});
  }
  return notes;
}

/// "FAILED: latency 1 worse, 49 same (threshold 5%). Beware: throttled in 2 rows"
std::string outcome_line(const Comparison& comparison) {
  constexpr auto words = name_list("Passed", "Inconclusive", "FAILED");
  const Outcome outcome = comparison.outcome();
  const Criteria& criteria = comparison.criteria;
  std::string line =
      fmt::format("{}: {} (threshold {:g}%{}{})", words.at(std::size_t(outcome)),
                  verdict_counts(comparison), criteria.threshold_pct,
                  criteria.no_stats ? ", no statistics" : "", criteria.strict ? ", strict" : "");
  if (!comparison.doubts.empty()) {
    line += ". It cannot pass, since " + join(comparison.doubts, ", and ");
  } else if (outcome == Outcome::inconclusive) {
    line += ". To settle it, " + way_to_settle(comparison);
  }
  const std::string summary = caveat_summary(comparison);
  return summary.empty() ? line : line + ". Beware: " + summary;
}

std::string geometric_mean_line(const Comparison& comparison) {
  std::vector<std::string> pieces;
  for (const Metric* metric : judged_metrics) {
    if (const auto pct = comparison.geometric_mean_change(*metric)) {
      pieces.push_back(fmt::format("{} {}", short_title_of(*metric), percent_text(*pct)));
    }
  }
  return pieces.empty() ? "" : "Geometric mean: " + join(pieces);
}

}  // namespace

Document comparison_document(const Comparison& comparison, const std::string& title,
                             Medium medium) {
  Document document{
      .title = title,
      .summary = {Headline{outcome_line(comparison), comparison.outcome() == Outcome::failed},
                  Paragraph{{geometric_mean_line(comparison)}}},
      .context = {Paragraph{comparison.notes}},
      .findings = {caveats(comparison), verdict_reasons(comparison)}};
  if (!comparison.differences.empty()) document.context.emplace_back(difference_table(comparison));
  if (medium == Medium::page) {
    constexpr auto key =
        "A dot is the change, its line the 95% interval, and the grey band the threshold.";
    document.body = {Heading{"Changes"}, Paragraph{{key}, true}};
  }
  add_change_tables(document.body, comparison);
  return document;
}

}  // namespace ranksweep
