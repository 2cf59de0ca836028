#include "analysis/compare/comparison_tables.hpp"
#include "analysis/report/display.hpp"
#include "core/json.hpp"

namespace ranksweep {
namespace {

Json change_json(const Change& change) {
  Json json;
  json["benchmark"] = change.row->benchmark;
  json["variant"] = change.row->variant;
  json["backend"] = change.row->backend;
  json["world_size"] = change.row->world_size;
  json["params"] = change.row->params;
  json["metric"] = change.metric;
  write_field(json, "before", change.before);
  write_field(json, "after", change.after);
  write_field(json, "delta", change.delta());
  write_field(json, "pct_change", change.pct_change());
  if (change.interval) {
    json["pct_low"] = change.interval->low;
    json["pct_high"] = change.interval->high;
  }
  json["verdict"] = change.verdict;
  write_field(json, "launches_needed", change.launches_needed);
  json["message"] = change.message;
  return json;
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
  text += as_text(verdict_reasons(comparison));
  out << std::string_view(text).substr(1) << '\n'
      << wrapped(geometric_mean_line(comparison)) << wrapped(outcome_line(comparison));
}

void write_comparison_markdown(std::ostream& out, const Comparison& comparison) {
  out << "**" << outcome_line(comparison) << "**\n";
  std::vector<std::string> paragraphs = comparison.notes;
  paragraphs.insert(paragraphs.begin(), geometric_mean_line(comparison));
  for (const std::string& paragraph : paragraphs) {
    if (!paragraph.empty()) out << '\n' << markdown_text(paragraph) << '\n';
  }
  if (!comparison.differences.empty()) out << as_markdown(difference_table(comparison));
  out << as_markdown(verdict_reasons(comparison));
  for (const ChangeTable& changes : change_tables(comparison)) out << as_markdown(changes.table);
}

void write_comparison_json(std::ostream& out, const Comparison& comparison) {
  Json means = Json::object();
  for (const ComparedMetric metric : all_metrics) {
    write_field(means, name_of(metric).data(), comparison.geometric_mean_change(metric));
  }
  Json differences = Json::array();
  for (const Difference& difference : comparison.differences) {
    Json& entry = differences.emplace_back();
    entry["name"] = difference.name;
    entry["before"] = difference.before;
    entry["after"] = difference.after;
  }
  out << "{\"differences\": " << dump(differences) << ",\n \"geomean_pct_change\": " << dump(means)
      << ",\n \"rows\": [";
  const char* separator = "\n  ";
  for (const Change& change : comparison.changes) {
    out << std::exchange(separator, ",\n  ") << dump(change_json(change));
  }
  out << "]}\n";
}

}  // namespace ranksweep
