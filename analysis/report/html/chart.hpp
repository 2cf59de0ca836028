#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/groups.hpp"
#include "core/results.hpp"

namespace ranksweep {

struct Point {
  double y;
  std::optional<Interval> band;
};

/// Colour and marker say the same thing, so that neither is needed to tell series apart.
struct Pen {
  std::size_t colour = 0;
  std::size_t dash = 0;
  /// Thin and grey, for the crowd behind the series that matter.
  bool is_faint = false;
};

struct Trace {
  std::string name;
  Pen pen;
  /// By x.
  std::map<double, Point> points;
};

/// A stretch of the x axis, shaded.
struct Zone {
  double from;
  double to;
  Pen pen;
};

/// A line chart. Its x axis is logarithmic where the values allow it.
struct Chart {
  std::string title;
  std::string x_name;
  /// Every x that a case has. A trace that lacks one has a gap there.
  std::map<double, std::string> x_labels;
  bool logarithmic = true;
  /// A value to draw a line at.
  std::optional<double> level;
  std::vector<Trace> traces;
  std::vector<Zone> zones;
};

struct Bar {
  std::string name;
  Pen pen;
  Point point;
};

/// A row, and the number of its case.
using HeatColumn = std::pair<const Row*, std::size_t>;

// Each of these takes plain text, and returns a <figure>, or nothing if it has no point to draw.

/// Draws lines, which show their values on hover.
std::string draw_chart(Chart chart);
/// Draws labelled bars, the shortest first.
std::string draw_bars(const std::string& title, std::vector<Bar> bars);
/// Draws how much slower than the fastest rank each rank is, with a block for each series.
std::string draw_heat_map(const Groups<std::vector<HeatColumn>>& series,
                          const std::vector<std::string>& case_names);

/// Puts a <figure> around SVG that is `drawing_width` wide. `key` is HTML.
std::string figure_html(const std::string& caption, double height, const std::string& drawing,
                        const std::string& key);
std::string svg_text(double x, double y, std::string_view text, std::string_view anchor = "");

constexpr double drawing_width = 360;
constexpr std::size_t colour_count = 7;

}  // namespace ranksweep
