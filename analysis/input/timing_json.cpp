#include <algorithm>

#include "analysis/input/json_input.hpp"
#include "core/errors.hpp"

namespace ranksweep {
namespace {

struct TimingField {
  const char* name;
  Metrics Row::*figures;
  const char* ours;
  double scale;
};

/// Where a file has two fields for one figure, the earlier counts.
constexpr std::array<TimingField, 5> timing_fields{
    {{"avg_time_ms", &Row::latency_us, "mean", 1e3},
     {"tokens_per_sec", &Row::metrics, metric::tokens.name, 1},
     {"throughput_tokens_per_sec", &Row::metrics, metric::tokens.name, 1},
     {"peak_memory_mb", &Row::metrics, metric::peak_memory.name, 0x1p20},
     {"memory_allocated_gb", &Row::metrics, metric::peak_memory.name, 0x1p30}}};

}  // namespace

Input read_timing_json(const Json& document, const std::string& name, const LogHints& hints) try {
  // The file does not say what ran, so any two of them are the same row.
  Row row{.benchmark = "script",
          .variant = "default",
          .backend = "unknown",
          .world_size = hints.world_size.value_or(1),
          .status = Status::ok};
  for (const TimingField& field : timing_fields) {
    if (const auto figure = json_figure(document, field.name)) {
      (row.*field.figures).try_emplace(field.ours, *figure * field.scale);
    }
  }
  if (row.latency_us.empty() && row.metrics.empty()) throw Error("all of its figures are null");

  // Text, flags and whole numbers describe the run, so a comparison should show their changes.
  Results results{.complete = true, .rows = {row}};
  for (const auto& item : document.items()) {
    const Json& value = item.value();
    const auto is_item = [&](const TimingField& field) { return item.key() == field.name; };
    if (value.is_structured() || value.is_number_float() || value.is_null() ||
        std::any_of(timing_fields.begin(), timing_fields.end(), is_item)) {
      continue;
    }
    results.settings[item.key()] = value.is_string() ? value.get<std::string>() : dump(value);
  }
  results.settings["source"] = "timing script";
  return {results};
} catch (const Error& error) {
  throw Error("{}: {}", name, error.what());
}

}  // namespace ranksweep
