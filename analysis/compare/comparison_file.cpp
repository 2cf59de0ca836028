#include "analysis/compare/comparison.hpp"
#include "core/results_file.hpp"

namespace ranksweep {

RANKSWEEP_JSON_FIELDS(Difference, name, before, after)

namespace {

Json values_json(const ValuePair& pair, std::string_view metric) {
  const Row& row = pair.rows.either();
  Json json;
  json["benchmark"] = row.benchmark;
  json["variant"] = row.variant_text();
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
  Json json = values_json(change, change.metric->name);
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
    json[side + "_warnings"] = row->warnings;
  }
  return json;
}

}  // namespace

void write_comparison_json(std::ostream& out, const Comparison& comparison) {
  Json means = Json::object();
  for (const Metric* metric : judged_metrics) {
    write_field(means, metric->name, comparison.geometric_mean_change(*metric));
  }
  Json fields{{"outcome", comparison.outcome()}};
  if (const auto& [before, after] = comparison.labels; !before.empty()) {
    fields["labels"] = {{"before", before}, {"after", after}};
    fields["paired"] = comparison.criteria.paired;
  }
  if (!comparison.doubts.empty()) fields["doubts"] = comparison.doubts;
  fields["differences"] = comparison.differences;
  fields["geomean_pct_change"] = means;
  const auto change = [&](std::size_t i) { return change_json(comparison.changes[i]); };
  const auto shown = [&](std::size_t i) {
    return values_json(comparison.shown[i], comparison.shown[i].name);
  };
  write_json_file(
      out, FileFormat::comparison, fields,
      {{"rows", comparison.changes.size(), change}, {"metrics", comparison.shown.size(), shown}});
}

}  // namespace ranksweep
