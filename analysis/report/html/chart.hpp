#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/statistics.hpp"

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

/// A <figure> that shows its values on hover; nothing when no trace has a point.
std::string draw_chart(Chart chart);

/// A <figure> around a drawing of the usual width.
std::string figure_html(const std::string& caption, double height, const std::string& drawing,
                        const std::string& key);
std::string pen_classes(Pen pen);
/// "5.12 (5.01 to 5.30)"
std::string point_text(const Point& point);
std::string svg_text(double x, double y, std::string_view text, std::string_view anchor = "");

constexpr double drawing_width = 360;
constexpr std::size_t colour_count = 7;

}  // namespace ranksweep
