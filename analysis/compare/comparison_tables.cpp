#include "analysis/compare/comparison_tables.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "analysis/report/display.hpp"
#include "analysis/report/groups.hpp"

namespace ranksweep {
namespace {

/// In the order of ComparedMetric.
constexpr auto metric_titles = name_list("latency (us)", "tokens/s", "peak memory (MiB)");

std::string_view title_of(ComparedMetric metric) { return metric_titles.at(std::size_t(metric)); }

std::string_view short_title_of(ComparedMetric metric) {
  return title_of(metric).substr(0, title_of(metric).find(" ("));
}

std::string percent_text(double pct) {
  if (std::abs(pct) < 0.05) return "0.0%";
  return std::abs(pct) < 1e5 ? fmt::format("{:+.1f}%", pct) : fmt::format("{:+.1e}%", pct);
}

/// With no more decimals than the figure that it is a change of.
std::string delta_text(double delta, const std::string& before) {
  if (before.find('e') != std::string::npos || std::abs(delta) >= 1e6) {
    return (delta < 0 ? "" : "+") + format_figure(delta);
  }
  const std::size_t point = before.find('.');
  return fmt::format("{:+.{}f}", delta, point == std::string::npos ? 0 : before.size() - point - 1);
}

std::vector<std::string> change_cells(const Change& change) {
  const double scale = change.metric == ComparedMetric::peak_memory_bytes ? 0x1p-20 : 1;
  const auto figure = [&](std::optional<double> value) {
    return value ? format_figure(*value * scale) : "-";
  };
  const auto pct = change.pct_change();
  std::string verdict(name_of(change.verdict));
  if (change.launches_needed) verdict += fmt::format(" ({})", *change.launches_needed);
  return {figure(change.before),
          figure(change.after),
          change.delta() ? delta_text(*change.delta() * scale, figure(change.before)) : "-",
          pct ? percent_text(*pct) : "-",
          change.interval
              ? percent_text(change.interval->low) + " to " + percent_text(change.interval->high)
              : "",
          verdict};
}

ChangeTable change_table(const Section& section, ComparedMetric metric,
                         std::vector<const Change*> changes) {
  Table table{fmt::format("{}: {}", section.title, title_of(metric))};
  // Memory is the same to the byte in most comparisons, and would double their length.
  const auto unchanged = [](const Change* change) { return change->delta() == 0; };
  if (metric == ComparedMetric::peak_memory_bytes && changes.size() > 1 &&
      std::all_of(changes.begin(), changes.end(), unchanged)) {
    return {{fmt::format("Peak memory is unchanged in these {} rows.", changes.size())}};
  }
  table.heads = section.axes;
  table.heads.insert(table.heads.end(),
                     {"variant", "before", "after", "delta", "change", "95% interval", "verdict"});
  table.text_columns = {section.axes.size(), table.heads.size() - 1};
  for (const Change* change : changes) {
    std::vector<std::string>& line =
        table.lines.emplace_back(identity_cells(section, *change->row));
    for (std::string& cell : change_cells(*change)) line.push_back(std::move(cell));
  }
  return {std::move(table), std::move(changes)};
}

}  // namespace

std::vector<ChangeTable> change_tables(const Comparison& comparison) {
  Rows rows;
  std::map<const Row*, std::vector<const Change*>> of_row;
  for (const Change& change : comparison.changes) {
    if (of_row[change.row].empty()) rows.push_back(change.row);
    of_row[change.row].push_back(&change);
  }
  std::vector<ChangeTable> tables;
  for (const Section& section : sections_of(rows)) {
    std::array<std::vector<const Change*>, metric_titles.size()> by_metric;
    for (const Row* row : rows_of(section)) {
      for (const Change* change : of_row[row])
        by_metric.at(std::size_t(change->metric)).push_back(change);
    }
    for (const auto& changes : by_metric) {
      if (!changes.empty()) tables.push_back(change_table(section, changes[0]->metric, changes));
    }
  }
  return tables;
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
    Reason& reason = reasons[fmt::format("{} {}", name_of(change.verdict), change.message)];
    if (reason.rows.empty()) reason.first = &change;
    if (reason.rows.empty() || reason.rows.back() != change.row) reason.rows.push_back(change.row);
  }
  Notes notes{"Reasons"};
  for (const auto& entry : reasons) {
    const auto& [first, rows] = entry.second;
    notes.entries.push_back(
        {{fmt::format("{}: {}", name_of(first->verdict), name_rows(rows))}, first->message});
  }
  if (most_needed > 0) {
    notes.entries.push_back(
        {{"inconclusive (N)"},
         fmt::format("about N launches a side would settle that row; the largest N is {}",
                     most_needed)});
  }
  return notes;
}

std::string outcome_line(const Comparison& comparison) {
  // By metric, so that unchanged memory does not pass for unchanged speed.
  std::map<ComparedMetric, std::map<Verdict, std::size_t>> counts;
  for (const Change& change : comparison.changes) ++counts[change.metric][change.verdict];
  std::vector<std::string> metrics;
  for (const auto& [metric, verdicts] : counts) {
    std::vector<std::string> pieces;
    for (const auto& [verdict, count] : verdicts) {
      pieces.push_back(fmt::format("{} {}", count, name_of(verdict)));
    }
    metrics.push_back(fmt::format("{} {}", short_title_of(metric), join(pieces)));
  }
  const Criteria& criteria = comparison.criteria;
  return fmt::format("{}: {} (threshold {:g}%{}{})", comparison.passed() ? "Passed" : "FAILED",
                     join(metrics, "; "), criteria.threshold_pct,
                     criteria.no_stats ? ", no statistics" : "", criteria.strict ? ", strict" : "");
}

std::string geometric_mean_line(const Comparison& comparison) {
  std::vector<std::string> pieces;
  for (const ComparedMetric metric : all_metrics) {
    if (const auto pct = comparison.geometric_mean_change(metric)) {
      pieces.push_back(fmt::format("{} {}", short_title_of(metric), percent_text(*pct)));
    }
  }
  return pieces.empty() ? "" : "Geometric mean: " + join(pieces);
}

}  // namespace ranksweep
