#include "analysis/compare/caveats.hpp"
#include "analysis/compare/comparison_tables.hpp"
#include "analysis/report/display.hpp"
#include "core/json.hpp"
#include "core/results_file.hpp"

namespace ranksweep {
namespace {

Json figure_json(const FigurePair& pair, std::string_view metric) {
  const Row& row = pair.rows.either();
  Json json;
  json["benchmark"] = row.benchmark;
  json["variant"] = row.variant;
  json["backend"] = row.backend;
  json["world_size"] = row.world_size;
  json["params"] = row.params;
  json["metric"] = metric;
  write_field(json, "before", pair.before);
  write_field(json, "after", pair.after);
  write_field(json, "delta", pair.delta());
  write_field(json, "pct_change", pair.pct_change());
  return json;
}

Json change_json(const Change& change) {
  Json json = figure_json(change, change.metric->name);
  if (change.interval) {
    json["pct_low"] = change.interval->low;
    json["pct_high"] = change.interval->high;
  }
  json["verdict"] = change.verdict;
  write_field(json, "launches_needed", change.launches_needed);
  json["message"] = change.message;
  for (const auto& [side, row] : change.rows.sides()) {
    if (row == nullptr) continue;
    json[side + "_check"] = row->check;
    Json& warnings = json[side + "_warnings"] = Json::array();
    for (const Warning& warning : row->warnings) {
      warnings.push_back({{"code", warning.code}, {"message", warning.message}});
    }
  }
  return json;
}

Json shown_json(const ShownMetric& shown) { return figure_json(shown, shown.name); }

/// An entry on each line.
template <typename Entry>
void write_list(std::ostream& out, const std::vector<Entry>& entries,
                Json (*as_json)(const Entry&)) {
  const char* separator = "\n  ";
  out << '[';
  for (const Entry& entry : entries)
    out << std::exchange(separator, ",\n  ") << dump(as_json(entry));
  out << ']';
}

}  // namespace

void write_comparison_text(std::ostream& out, const Comparison& comparison) {
  std::string text;
  if (!comparison.differences.empty()) {
    // Not a table: a list of devices or a variable's value can be any length.
    const Table table = difference_table(comparison);
    text += '\n' + wrapped(table.title);
    for (const auto& line : table.lines) {
      text += wrapped(printable(line[0] + ": " + line[1] + "  ->  " + line[2]), 2);
    }
  }
  if (!comparison.notes.empty()) text += '\n' + wrapped(join(comparison.notes, "\n"));
  for (const ChangeTable& changes : change_tables(comparison)) text += as_text(changes.table);
  text += as_text(verdict_reasons(comparison)) + as_text(caveats(comparison));
  out << std::string_view(text).substr(1) << '\n'
      << wrapped(geometric_mean_line(comparison)) << wrapped(outcome_line(comparison));
}

void write_comparison_markdown(std::ostream& out, const Comparison& comparison) {
  out << "**" << markdown_text(outcome_line(comparison)) << "**\n";
  std::vector<std::string> paragraphs = comparison.notes;
  paragraphs.insert(paragraphs.begin(), geometric_mean_line(comparison));
  for (const std::string& paragraph : paragraphs) {
    if (!paragraph.empty()) out << '\n' << markdown_text(paragraph) << '\n';
  }
  if (!comparison.differences.empty()) out << as_markdown(difference_table(comparison));
  out << as_markdown(caveats(comparison)) << as_markdown(verdict_reasons(comparison));
  for (const ChangeTable& changes : change_tables(comparison)) out << as_markdown(changes.table);
}

void write_comparison_json(std::ostream& out, const Comparison& comparison) {
  Json means = Json::object();
  for (const Metric* metric : judged_metrics) {
    write_field(means, metric->name, comparison.geometric_mean_change(*metric));
  }
  Json differences = Json::array();
  for (const Difference& difference : comparison.differences) {
    Json& entry = differences.emplace_back();
    entry["name"] = difference.name;
    entry["before"] = difference.before;
    entry["after"] = difference.after;
  }
  out << fmt::format(R"({{"format": "{}", "version": 1,)", comparison_format)
      << "\n \"outcome\": " << dump(comparison.outcome());
  if (const auto& [before, after] = comparison.labels; !before.empty()) {
    out << ",\n \"labels\": " << dump({{"before", before}, {"after", after}})
        << ",\n \"paired\": " << dump(comparison.criteria.paired);
  }
  out << ",\n \"differences\": " << dump(differences)
      << ",\n \"geomean_pct_change\": " << dump(means) << ",\n \"rows\": ";
  write_list(out, comparison.changes, change_json);
  out << ",\n \"metrics\": ";
  write_list(out, comparison.shown, shown_json);
  out << "}\n";
}

}  // namespace ranksweep
