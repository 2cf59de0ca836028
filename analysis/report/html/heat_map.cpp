#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "analysis/report/display.hpp"
#include "analysis/report/html/chart.hpp"
#include "analysis/report/html/page.hpp"

namespace ranksweep {
namespace {

constexpr double heat_left = 40;
constexpr double heat_width = drawing_width - 10 - heat_left;
/// Fixed, so that the same shade means the same on every page.
constexpr double full_heat_pct = 50;
/// Beyond this, a cell stands for several ranks and shows the slowest.
constexpr std::size_t most_heat_lines = 32;

bool is_faster(const RankTimes& a, const RankTimes& b) { return a.median_us < b.median_us; }

std::size_t ranks_per_line(const Row& row) {
  return (row.ranks.size() + most_heat_lines - 1) / most_heat_lines;
}

struct Box {
  double x;
  double y;
  double width;
  double height;
};

std::string heat_column(const Row& row, const std::string& name, Box box) {
  const double fastest = std::min_element(row.ranks.begin(), row.ranks.end(), is_faster)->median_us;
  const auto step = static_cast<std::ptrdiff_t>(ranks_per_line(row));
  const double cell_height = box.height / std::ceil(double(row.ranks.size()) / double(step));
  std::string svg;
  for (auto first = row.ranks.begin(); first != row.ranks.end(); box.y += cell_height) {
    const auto end = first + std::min(step, row.ranks.end() - first);
    const RankTimes& slowest = *std::max_element(std::exchange(first, end), end, is_faster);
    const double pct = fastest > 0 ? 100 * (slowest.median_us / fastest - 1) : 0;
    svg += fmt::format(
        R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill-opacity="{:.2f}">)"
        R"(<title>{}rank {} on {}: {} us, +{:.1f}%</title></rect>)",
        box.x, box.y, box.width * 0.94, cell_height * 0.9,
        0.06 + 0.94 * std::min(pct / full_heat_pct, 1.0),
        name.empty() ? "" : html_text(name) + ", ", slowest.rank, html_text(slowest.host),
        format_number(slowest.median_us), pct);
  }
  return svg;
}

}  // namespace

std::string draw_heat_map(const Groups<std::vector<HeatColumn>>& series,
                          const std::vector<std::string>& case_names) {
  const auto has_ranks = [](const HeatColumn& column) {
    return column.first->status == Status::ok && column.first->ranks.size() > 1;
  };
  const double column_width = heat_width / static_cast<double>(case_names.size());
  const double room = std::clamp(210.0 / static_cast<double>(series.size()) - 17, 32.0, 190.0);
  std::string labels;
  std::string cells;
  double y = 0;
  for (const auto& [name, columns] : series) {
    const auto any = std::find_if(columns.begin(), columns.end(), has_ranks);
    if (any == columns.end()) continue;
    const std::vector<RankTimes>& ranks = any->first->ranks;
    const auto lines = static_cast<double>(std::min(ranks.size(), most_heat_lines));
    const double height = std::clamp(room, 3 * lines, 24 * lines);
    labels += svg_text(heat_left, y + 13, name);
    y += 17;
    labels += svg_text(heat_left - 4, y + 9, std::to_string(ranks.front().rank), "end") +
              svg_text(heat_left - 4, y + height - 2, std::to_string(ranks.back().rank), "end");
    for (const auto& [row, column] : columns) {
      if (!has_ranks({row, column})) continue;
      const double x = heat_left + column_width * static_cast<double>(column);
      cells += heat_column(*row, case_names[column], {x, y, column_width, height});
    }
    y += height;
  }
  if (cells.empty()) return "";
  labels += svg_text(heat_left, y + 13, case_names.front());
  if (case_names.size() > 1)
    labels += svg_text(heat_left + heat_width, y + 13, case_names.back(), "end");
  const std::string key =
      fmt::format("Full colour: {}% slower than the fastest rank, or more", full_heat_pct);
  return figure_html("Each rank's median, by case", y + 18,
                     labels + "<g class=\"heat\">" + cells + "</g>",
                     html_element("span", key, "muted"));
}

}  // namespace ranksweep
