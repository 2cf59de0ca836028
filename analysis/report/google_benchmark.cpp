#include <algorithm>

#include <fmt/format.h>

#include "analysis/report/display.hpp"
#include "analysis/report/formats.hpp"
#include "analysis/report/notes.hpp"
#include "core/json.hpp"

namespace ranksweep {
namespace {

/// Dashboards follow a series by its name, so the order of parameters must not show in it.
std::string series_name(const Row& row) {
  TextByName params;
  for (const auto& [name, value] : row.params) params[name] = value.text();
  std::string name = fmt::format("{}/{}/backend:{}/world_size:{}", row.benchmark,
                                 row.variant_text(), row.backend, row.world_size);
  for (const auto& [param, value] : params) name += fmt::format("/{}:{}", param, value);
  return printable(name);
}

Json series_point(const Row& row, double latency_us) {
  double calls = 0;
  for (const Measurement& launch : row.launches) {
    calls += static_cast<double>(launch.batch) * static_cast<double>(launch.samples_us.size());
  }
  Json point;
  point["name"] = series_name(row);
  point["run_name"] = series_name(row);
  point["run_type"] = "iteration";
  point["repetitions"] = 1;
  point["repetition_index"] = 0;
  point["threads"] = 1;
  point["iterations"] = static_cast<std::int64_t>(std::clamp(calls, 1.0, 1e18));
  // Readers require both times.
  point["real_time"] = latency_us;
  point["cpu_time"] = latency_us;
  point["time_unit"] = "us";
  if (row.check == Check::unchecked) point["label"] = name_of(row.check);
  for (const auto& [name, value] : row.metrics) {
    point.emplace(printable(name), value);
  }
  return point;
}

}  // namespace

void write_google_benchmark(std::ostream& out, const Results& results) {
  Json context;
  context["host_name"] = printable(join(results.environment.hosts));
  for (const MetadataEntry& entry : main_metadata(results))
    context[entry.name] = printable(entry.value);
  context["rows"] = totals(results);
  out << "{\"context\": " << dump(context) << ",\n \"benchmarks\": [";
  const char* separator = "\n  ";
  for (const Row& row : results.rows) {
    // A row without a time is left out: a dashboard would draw it as 0.
    if (const auto latency = shown_latency(results, row)) {
      out << std::exchange(separator, ",\n  ") << dump(series_point(row, *latency));
    }
  }
  out << "]}\n";
}

}  // namespace ranksweep
