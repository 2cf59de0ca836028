// Chooses the charts that a page shows of results.
#include <algorithm>
#include <cmath>
#include <list>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis/report/formats.hpp"
#include "analysis/report/html/chart.hpp"
#include "analysis/report/notes.hpp"

namespace ranksweep {
namespace {

/// The file that each row came from.
using Origins = std::map<const Row*, const NamedResults*>;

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

std::optional<Point> metric_point(const Row& row, const Metric& metric) {
  const auto value = find_value(row.metrics, metric.name);
  return value ? std::optional(Point{*value * metric.scale}) : std::nullopt;
}

std::string check_suffix(const Row& row) { return is_unchecked(row) ? " (unchecked)" : ""; }

/// Where there are more variants than colours, they go to the reference, and to those that win most
/// often or else are quickest.
std::map<std::string, std::size_t> colours_of(const Rows& rows) {
  Groups<std::pair<int, double>> merits;
  for (const Row* row : rows) {
    auto& [wins, speed] = merits[row->variant_text()];
    wins += row->standing == Standing::fastest ? 1 : 0;
    speed += row->speedup ? row->speedup->ratio : 0;
  }
  std::vector<std::string> variants = merits.keys();
  if (variants.size() > colour_count) {
    std::ranges::stable_sort(variants.begin() + 1, variants.end(), std::greater(),
                             [&](const std::string& variant) { return *merits.find(variant); });
    // The last colour is too close to grey.
    variants.resize(colour_count - 1);
  }
  std::map<std::string, std::size_t> colours;
  for (const std::string& variant : variants) colours.try_emplace(variant, colours.size());
  return colours;
}

/// A picture travels without its page, so each heading says when it is not of a GPU.
std::string backend_label(const Row& row) {
  return row.backend == name_of(Backend::host) ? " (CPU ranks)" : "";
}

/// ", dtype=bf16 op=sum": what curves share when they differ only in world size.
std::string family_of(const Section& curve) {
  const Row& row = *curve.cases.front().front();
  Params shared;
  for (const auto& [name, value] : row.params) {
    const bool varies = name == "bytes" || (!curve.axes.empty() && curve.axes.front() == name);
    if (!varies) shared.set(name, value);
  }
  return (shared.empty() ? "" : ", " + format_params(shared)) + backend_label(row);
}

/// The charts of one benchmark. A variant of a file is one series, and looks the same in all.
class Plots {
 public:
  Plots(const std::vector<NamedResults>& files, const Origins& origins, const Rows& rows)
      : files_(files), origins_(origins), rows_(rows) {
    const std::map<std::string, std::size_t> colours = colours_of(rows);
    for (const Row* row : rows) {
      Pen pen{.dash = static_cast<std::size_t>(origins.at(row) - files.data())};
      const auto colour = colours.find(row->variant_text());
      pen.is_faint = colour == colours.end();
      if (!pen.is_faint) pen.colour = colours.size() == 1 ? pen.dash : colour->second;
      pens_.try_emplace(series_name(*row), pen);
    }
  }

  void add_to(std::vector<Document::Block>& body, const ColumnNames& columns) const {
    const auto add = [&](const std::string& title, const std::string& charts) {
      if (!charts.empty()) body.insert(body.end(), {Heading{title, 3}, Figures{charts}});
      return !charts.empty();
    };
    std::list<Section> curves;
    Groups<std::vector<const Section*>> families;
    for (const Section& section : sections_of(rows_)) {
      for (Section& found : curves_of(section)) {
        const Section& curve = curves.emplace_back(std::move(found));
        families[family_of(curve)].push_back(&curve);
        if (add(curve.title + backend_label(*curve.cases.front().front()), along_axis(curve)))
          add_folded_tables(body, curve, columns);
      }
    }
    for (const auto& [family, members] : families)
      add("Scaling of " + rows_.front()->benchmark + family, across_world_sizes(members));
  }

 private:
  using PointOf = std::function<std::optional<Point>(const Row&)>;

  struct Axis {
    std::string name;
    /// Returns where a row stands on the axis, and what that place is called.
    std::function<std::pair<double, std::string>(const Row&)> place;
  };

  void add_folded_tables(std::vector<Document::Block>& body, const Section& curve,
                         const ColumnNames& columns) const {
    for (const NamedResults& file : files_) {
      Section of_file = curve;
      for (Rows& rows : of_file.cases) {
        std::erase_if(rows, [&](const Row* row) { return origins_.at(row) != &file; });
      }
      Table table = section_table(of_file, {file.results, columns, ColumnChooser::Room::ample});
      if (table.lines.empty()) continue;
      table.title = files_.size() == 1 ? "Values" : "Values in " + file.name;
      // One case has a chart of its latency alone.
      table.fold = curve.axes.empty() ? Table::Fold::open : Table::Fold::closed;
      table.legend = {{legend(rows_of(of_file))}, true};
      body.emplace_back(std::move(table));
    }
  }

  std::string series_name(const Row& row) const {
    return files_.size() == 1 ? row.variant_text()
                              : row.variant_text() + ", " + origins_.at(&row)->name;
  }

  std::string draw(Chart chart, const Rows& rows, const Axis& axis, const PointOf& point_of) const {
    Groups<Trace> traces;
    for (const Row* row : rows) {
      const auto [x, label] = axis.place(*row);
      chart.x_labels.try_emplace(x, label);
      Trace& trace = traces[series_name(*row)];
      if (trace.name.empty()) trace.name = check_suffix(*row);
      const auto point = row->status == Status::ok ? point_of(*row) : std::nullopt;
      if (point) trace.points.try_emplace(x, *point);
    }
    for (auto& [name, trace] : traces) {
      chart.traces.push_back({name + trace.name, pens_.at(name), std::move(trace.points)});
    }
    chart.x_name = axis.name;
    return draw_chart(std::move(chart));
  }

  std::string latency_title(const Rows& rows, const std::string& suffix) const {
    std::set<std::string> statistics;
    bool has_band = false;
    for (const Row* row : rows) {
      if (row->latency_us.empty()) continue;
      statistics.insert(shown_statistic(origins_.at(row)->results, *row));
      has_band |= row->latency_us.contains("p20");
    }
    return fmt::format("Latency (us){}: {}{}", suffix, fmt::join(statistics, " or "),
                       has_band ? ", p20 to p80" : "");
  }

  std::optional<Point> latency_point(const Row& row) const {
    const auto time = shown_latency(origins_.at(&row)->results, row);
    if (!time) return std::nullopt;
    return Point{
        *time, band_between(find_value(row.latency_us, "p20"), find_value(row.latency_us, "p80"))};
  }

  std::string latency(const Rows& rows, const Axis& axis, const std::string& suffix) const {
    return draw({latency_title(rows, suffix)}, rows, axis,
                [&](const Row& row) { return latency_point(row); });
  }

  /// Draws bars for one case, where lines would be a pile of dots.
  std::string ranking(const Rows& rows) const {
    std::vector<Bar> bars;
    for (const Row* row : rows) {
      const std::string name = series_name(*row);
      const auto point = latency_point(*row);
      if (point) bars.push_back({name + check_suffix(*row), pens_.at(name), *point});
    }
    return draw_bars(latency_title(rows, ""), std::move(bars));
  }

  std::string error(const Rows& rows, const Axis& axis) const {
    const auto error_of = [](const Row& row) { return metric_point(row, metric::max_error); };
    const auto has_error = [&](const Row* row) { return error_of(*row).value_or(Point{0}).y > 0; };
    if (std::ranges::none_of(rows, has_error)) return "";
    return draw({.title = "Largest error, relative to the data's scale", .logarithmic = false},
                rows, axis, error_of);
  }

  std::string rate(const Rows& rows, const Axis& axis, const std::string& suffix) const {
    Metrics metrics;
    for (const Row* row : rows) metrics.insert(row->metrics.begin(), row->metrics.end());
    const Metric* main = main_rate(metrics);
    if (main == nullptr) return "";
    const Chart chart{.title = with_unit(main->label, main->unit) + suffix, .logarithmic = false};
    return draw(chart, rows, axis, [&](const Row& row) { return metric_point(row, *main); });
  }

  std::string speedup(const Rows& rows, const Axis& axis) const {
    std::set<std::string> references;
    for (const Row* row : rows) {
      if (row->speedup) references.insert(row->speedup->over);
    }
    const bool is_within_launch = std::ranges::any_of(rows, &Row::is_within_launch);
    const Chart chart{
        .title = fmt::format("Speed-up over {}, 95% interval{}", fmt::join(references, " or "),
                             is_within_launch ? " within a launch" : ""),
        .level = 1};
    return draw(chart, rows, axis, [](const Row& row) -> std::optional<Point> {
      if (!row.speedup) return std::nullopt;
      return Point{row.speedup->ratio, interval_of(*row.speedup)};
    });
  }

  /// Draws latency, rate, speed-up, error and the ranks along a section with at most one axis.
  std::string along_axis(const Section& curve) const {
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
      for (const Row* row : variants) {
        const std::string name = series_name(*row);
        if (!pens_.at(name).is_faint) series[name].emplace_back(row, case_names.size());
      }
      case_names.push_back(curve.axes.empty() ? "" : axis.place(*variants.front()).second);
    }
    const std::string charts = curve.axes.empty() ? ranking(rows)
                                                  : latency(rows, axis, "") + rate(rows, axis, "") +
                                                        speedup(rows, axis) + error(rows, axis);
    return charts + draw_heat_map(series, case_names);
  }

  /// Draws the first and the last case of curves that differ only in their world size.
  std::string across_world_sizes(const std::vector<const Section*>& curves) const {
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

  const std::vector<NamedResults>& files_;
  const Origins& origins_;
  const Rows& rows_;
  std::map<std::string, Pen> pens_;
};

}  // namespace

std::vector<Document::Block> result_charts(const std::vector<NamedResults>& files,
                                           const ColumnNames& columns) {
  Origins origins;
  Groups<Rows> benchmarks;
  for (const NamedResults& file : files) {
    for (const Row& row : file.results.rows) {
      origins[&row] = &file;
      benchmarks[row.benchmark].push_back(&row);
    }
  }
  std::vector<Document::Block> body;
  // Anchors are numbers, so that no name ends up in an address.
  for (int number = 0; const auto& [name, rows] : benchmarks) {
    body.emplace_back(Heading{name, 2, fmt::format("b{}", ++number)});
    Plots(files, origins, rows).add_to(body, columns);
  }
  return body;
}

}  // namespace ranksweep
