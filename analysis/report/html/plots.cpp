#include "analysis/report/html/plots.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis/report/columns.hpp"
#include "analysis/report/display.hpp"
#include "analysis/report/groups.hpp"
#include "analysis/report/html/heat_map.hpp"

namespace ranksweep {
namespace {

std::optional<Interval> band_between(std::optional<double> low, std::optional<double> high) {
  return low && high ? std::optional(Interval{*low, *high}) : std::nullopt;
}

/// A size that was rounded to the world size, such as 33554400, is named for what was asked for.
std::string short_axis_label(const Row& row, const std::string& axis) {
  const auto bytes = row.params.at(axis).as<double>();
  std::string exact = axis_label(row, axis);
  if (axis != "bytes" || exact.size() <= 8) return exact;
  // The nudge lifts a size just short of 1 GiB into that unit.
  std::string rough = "~" + format_rough_size(bytes * 1.0001);
  if (const std::size_t zero = rough.find(".0 "); zero != std::string::npos) rough.erase(zero, 2);
  return rough;
}

/// Equal for sizes that differ only by that rounding.
double case_position(const Section& curve, const Row& row) {
  const Value* bytes = row.params.find("bytes");
  const bool is_size = bytes != nullptr && is_numeric(*bytes) && bytes->as<double>() > 0;
  if (is_size && (curve.axes.empty() || curve.axes[0] == "bytes")) {
    return std::round(8 * std::log2(bytes->as<double>()));
  }
  return curve.axes.empty() ? 0 : row.params.at(curve.axes[0]).as<double>();
}

std::pair<double, std::string> place_by_world_size(const Row& row) {
  return {row.world_size, std::to_string(row.world_size)};
}

}  // namespace

Plots::Plots(const std::vector<NamedResults>& files, const Origins& origins, const Rows& rows)
    : files_(files), origins_(origins) {
  std::map<std::string, std::size_t> colours;
  for (const Row* row : rows) colours.try_emplace(row->variant, colours.size());
  for (const Row* row : rows) {
    const auto file = static_cast<std::size_t>(origins.at(row) - files.data());
    const std::size_t colour = colours.size() == 1 ? file : colours.at(row->variant);
    pens_.try_emplace(series_name(*row), Pen{colour, file});
  }
}

std::string Plots::series_name(const Row& row) const {
  return files_.size() == 1 ? row.variant : row.variant + ", " + origins_.at(&row)->name;
}

std::string Plots::draw(Chart chart, const Rows& rows, const Axis& axis,
                        const PointOf& point_of) const {
  Groups<Trace> traces;
  for (const Row* row : rows) {
    const auto [x, label] = axis.place(*row);
    chart.x_labels.try_emplace(x, label);
    Trace& trace = traces[series_name(*row)];
    const auto point = row->status == Status::ok ? point_of(*row) : std::nullopt;
    if (point) trace.points.try_emplace(x, *point);
  }
  for (auto& [name, trace] : traces) {
    chart.traces.push_back({name, pens_.at(name), std::move(trace.points)});
  }
  chart.x_name = axis.name;
  return draw_chart(std::move(chart));
}

std::string Plots::latency(const Rows& rows, const Axis& axis, const std::string& suffix) const {
  std::set<std::string> statistics;
  bool has_band = false;
  for (const Row* row : rows) {
    if (row->latency_us.empty()) continue;
    statistics.insert(shown_statistic(origins_.at(row)->results, *row));
    has_band |= row->latency_us.contains("p20");
  }
  const std::string title =
      fmt::format("Latency (us){}: {}{}", suffix, fmt::join(statistics, " or "),
                  has_band ? ", p20 to p80" : "");
  return draw({title}, rows, axis, [&](const Row& row) -> std::optional<Point> {
    const auto time = shown_latency(origins_.at(&row)->results, row);
    if (!time) return std::nullopt;
    return Point{*time,
                 band_between(figure_of(row.latency_us, "p20"), figure_of(row.latency_us, "p80"))};
  });
}

std::string Plots::rate(const Rows& rows, const Axis& axis, const std::string& suffix) const {
  Metrics metrics;
  for (const Row* row : rows) metrics.insert(row->metrics.begin(), row->metrics.end());
  const Rate* main = main_rate(metrics);
  if (main == nullptr) return "";
  const Chart chart{.title = with_unit(main->name, main->unit) + suffix, .logarithmic = false};
  return draw(chart, rows, axis, [&](const Row& row) {
    const auto figure = figure_of(row.metrics, main->metric);
    return figure ? std::optional(Point{*figure}) : std::nullopt;
  });
}

std::string Plots::speedup(const Rows& rows, const Axis& axis) const {
  std::set<std::string> references;
  for (const Row* row : rows) {
    if (row->speedup) references.insert(row->speedup->over);
  }
  const Chart chart{
      .title = fmt::format("Speed-up over {}, 95% interval", fmt::join(references, " or ")),
      .level = 1};
  return draw(chart, rows, axis, [](const Row& row) -> std::optional<Point> {
    if (!row.speedup) return std::nullopt;
    return Point{row.speedup->ratio, band_between(row.speedup->low, row.speedup->high)};
  });
}

std::string Plots::along_axis(const Section& curve) const {
  Axis axis{"ranks", place_by_world_size};
  if (!curve.axes.empty()) {
    const std::string& name = curve.axes.front();
    axis = {name == "bytes" ? "size" : name, [&name](const Row& row) {
              return std::pair(row.params.at(name).as<double>(), short_axis_label(row, name));
            }};
  }
  const Rows rows = rows_of(curve);
  Groups<std::vector<HeatColumn>> series;
  std::vector<std::string> case_names;
  for (const Rows& variants : curve.cases) {
    for (const Row* row : variants) series[series_name(*row)].emplace_back(row, case_names.size());
    case_names.push_back(curve.axes.empty() ? "" : axis.place(*variants.front()).second);
  }
  return latency(rows, axis, "") + rate(rows, axis, "") + speedup(rows, axis) +
         draw_heat_map(series, case_names);
}

std::string Plots::across_world_sizes(const std::vector<const Section*>& curves) const {
  struct Position {
    std::string suffix;
    Rows rows;
    std::set<int> world_sizes;
  };
  std::map<double, Position> positions;
  for (const Section* curve : curves) {
    for (const Row* row : rows_of(*curve)) {
      if (row->status != Status::ok) continue;
      Position& position = positions[case_position(*curve, *row)];
      if (position.suffix.empty() && !curve->axes.empty()) {
        const std::string& name = curve->axes.front();
        position.suffix =
            " at " + (name == "bytes" ? "" : name + " ") + short_axis_label(*row, name);
      }
      position.rows.push_back(row);
      position.world_sizes.insert(row->world_size);
    }
  }
  std::erase_if(positions, [](const auto& entry) { return entry.second.world_sizes.size() < 2; });
  if (positions.empty()) return "";

  const Axis axis{"ranks", place_by_world_size};
  const Position& first = positions.begin()->second;
  const Position& last = positions.rbegin()->second;
  return latency(first.rows, axis, first.suffix) +
         (&last == &first ? "" : latency(last.rows, axis, last.suffix)) +
         rate(last.rows, axis, last.suffix);
}

}  // namespace ranksweep
