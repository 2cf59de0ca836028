#include "analysis/report/columns.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis/report/display.hpp"

namespace ranksweep {
namespace {

constexpr std::array<Rate, 6> rates_by_interest{{{"tokens_per_s", "tokens", "/s"},
                                                 {"tflop_per_s", "TFLOP", "/s"},
                                                 {"busbw_gb_per_s", "busbw", "GB/s"},
                                                 {"algbw_gb_per_s", "algbw", "GB/s"},
                                                 {"memory_gb_per_s", "memory", "GB/s"},
                                                 {"elements_per_s", "elements", "/s"}}};

auto figure_cell(Metrics Row::*figures, std::string name, double scale = 1) {
  return [figures, name = std::move(name), scale](const Row& row) {
    const auto figure = figure_of(row.*figures, name);
    return figure && row.status == Status::ok ? format_figure(*figure * scale) : "";
  };
}

std::string latency_cell(const Row& row, const std::string& statistic) {
  if (row.status == Status::planned) return "not run";
  if (row.status != Status::ok) return std::string(name_of(row.status));
  const auto latency = figure_of(row.latency_us, statistic);
  return (latency ? format_figure(*latency) : "-") + (row.warnings.empty() ? ' ' : warning_mark);
}

std::string speedup_cell(const Row& row) {
  if (!row.speedup || row.status != Status::ok) return "";
  const double ratio = row.speedup->ratio;
  const std::string text = fmt::format("{:.{}f}x", ratio, ratio < 99.99 ? 2 : 0);
  return is_clear(*row.speedup) ? text : unclear_mark + text;
}

}  // namespace

const Rate* main_rate(const Metrics& metrics) {
  for (const Rate& rate : rates_by_interest) {
    if (metrics.contains(rate.metric)) return &rate;
  }
  return nullptr;
}

void ColumnChooser::consider(const Row& row) {
  if (row.status != Status::ok) return;
  all_.latency_us.insert(row.latency_us.begin(), row.latency_us.end());
  all_.metrics.insert(row.metrics.begin(), row.metrics.end());
  if (row.speedup) all_.speedup = row.speedup;
}

std::vector<Column> ColumnChooser::columns() const {
  using enum Column::Kind;
  const std::string statistic = shown_statistic(*results_, all_);
  std::vector<Column> columns{
      {latency, statistic, "us", [=](const Row& row) { return latency_cell(row, statistic); }}};
  const auto add_latency = [&](Column::Kind kind, const std::string& name) {
    if (name == statistic || !all_.latency_us.contains(name)) return;
    columns.push_back({kind, name, "us", figure_cell(&Row::latency_us, name)});
  };
  const auto add_metric = [&](Column::Kind kind, const Rate& metric, double scale = 1) {
    if (!all_.metrics.contains(metric.metric)) return;
    columns.push_back(
        {kind, metric.name, metric.unit, figure_cell(&Row::metrics, metric.metric, scale)});
  };

  for (const char* name : {"median", "min", "max"}) add_latency(spread, name);
  if (const auto asked = results_->settings.find("quantiles"); asked != results_->settings.end()) {
    for (const std::string& name : split(asked->second, ',')) add_latency(extra, name);
  }
  if (const Rate* main = main_rate(all_.metrics)) add_metric(rate, *main);
  add_metric(extra, {"scaling_efficiency", "scaling", "%"}, 100);
  if (all_.metrics.contains("tokens_per_s")) {
    add_metric(extra, {"peak_memory_bytes", "peak", "MiB"}, 0x1p-20);
  }
  add_metric(extra, {"device_busy_us", "busy", "us"});
  add_metric(extra, {"kernels_per_call", "kernels", "/call"});
  if (all_.speedup) columns.push_back({speedup, "speedup", "", speedup_cell});
  return columns;
}

std::vector<std::string> output_lines(const Row& row) {
  std::vector<std::string> lines;
  lines.reserve(row.outputs.size());
  for (const OutputStatistics& output : row.outputs) {
    lines.push_back(fmt::format("output {}: {}[{}], mean {:.4g}, stddev {:.4g}", lines.size(),
                                output.dtype, fmt::join(output.shape, ", "),
                                output.mean.value_or(NAN), output.stddev.value_or(NAN)));
  }
  return lines;
}

}  // namespace ranksweep
