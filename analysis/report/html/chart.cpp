#include "analysis/report/html/chart.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include <fmt/format.h>

#include "analysis/report/display.hpp"
#include "analysis/report/html/page.hpp"

namespace ranksweep {
namespace {

constexpr double most_ticks = 7;

std::vector<double> even_ticks(double low, double high) {
  double step = std::pow(10, std::floor(std::log10((high - low) / most_ticks)));
  for (const double factor : {2.0, 2.5, 2.0}) {
    if ((high - low) / step > most_ticks) step *= factor;
  }
  std::vector<double> ticks;
  for (int i = 0; i <= most_ticks; ++i) {
    const double tick = (std::ceil(low / step) + i) * step;
    if (tick <= high) ticks.push_back(tick);
  }
  return ticks;
}

/// "0.5", "200", "10k", "2M"
std::string tick_label(double value) {
  std::string_view prefix;
  for (const std::string_view next : {"k", "M", "G", "T"}) {
    if (std::abs(value) < 1000) break;
    value /= 1000;
    prefix = next;
  }
  return fmt::format("{:.5g}{}", value, prefix);
}

/// Places values along one side of a chart.
class Scale {
 public:
  /// Covers `values`, of which there must be some. Logarithmic where that is wished for and all
  /// are positive; a linear scale includes 0.
  Scale(const std::vector<double>& values, bool logarithmic, double from, double to)
      : from_(from), to_(to) {
    const auto [least, most] = std::minmax_element(values.begin(), values.end());
    logarithmic_ = logarithmic && *least > 0;
    low_ = logarithmic_ ? warp(*least) : std::min(warp(*least), 0.0);
    high_ = warp(*most);
    const double margin = high_ - low_ > 1e-9 ? (high_ - low_) * 0.04 : 0.1;
    if (low_ != 0 || logarithmic_) low_ -= margin;
    high_ += margin;
  }

  double operator()(double value) const {
    return from_ + (to_ - from_) * (warp(value) - low_) / std::max(high_ - low_, 1e-12);
  }

  /// A few round values within the scale.
  std::vector<double> ticks() const {
    if (!logarithmic_) return even_ticks(low_, high_);
    const double decades = high_ - low_;
    if (decades < 0.6) return even_ticks(std::pow(10, low_), std::pow(10, high_));
    std::vector<double> ticks;
    constexpr std::array<double, 5> digits{1, 2, 5, 3, 7};
    const std::size_t digit_count = decades > 3 ? 1 : decades > 1.3 ? 3 : 5;
    const int stride = static_cast<int>(std::ceil(decades / most_ticks));
    for (int power = static_cast<int>(std::floor(low_)); power <= high_; power += stride) {
      for (const double digit : std::span(digits).first(digit_count)) {
        const double place = power + std::log10(digit);
        if (place >= low_ && place <= high_) ticks.push_back(digit * std::pow(10, power));
      }
    }
    return ticks;
  }

 private:
  double warp(double value) const {
    // The bounds keep the arithmetic finite, whatever a file holds.
    constexpr double bound = 1e30;
    return logarithmic_ ? std::log10(std::clamp(value, 1 / bound, bound))
                        : std::clamp(value, -bound, bound);
  }

  bool logarithmic_;
  double low_;
  double high_;
  double from_;
  double to_;
};

constexpr double chart_height = 240;
constexpr double least_plot_left = 40;
constexpr double plot_right = drawing_width - 10;
constexpr double plot_top = 8;
constexpr double plot_bottom = chart_height - 34;
/// Of the widest common character, for lack of a way to measure text.
constexpr double letter_width = 6.2;
/// A tick's label is mostly digits, which are wider in the fallback fonts.
constexpr double digit_width = 7.2;
constexpr std::size_t most_tip_lines = 17;

std::string pen_classes(Pen pen) {
  if (pen.is_faint) return fmt::format("faint d{}", pen.dash % 4);
  return fmt::format("s{} d{}", pen.colour % colour_count, pen.dash % 4);
}

std::string band_text(const std::optional<Interval>& band) {
  return band ? fmt::format(" ({} to {})", format_number(band->low), format_number(band->high))
              : "";
}

std::string marker_path(Pen pen, double x, double y) {
  if (pen.is_faint) return fmt::format("M{:.1f} {:.1f}m-1-1h2v2h-2z", x, y);
  constexpr auto shapes =
      name_list("m-2.6 0a2.6 2.6 0 1 0 5.2 0a2.6 2.6 0 1 0-5.2 0", "m-2.4-2.4h4.8v4.8h-4.8z",
                "m0-3.4l3.2 5.6h-6.4z", "m0-3.4l3.4 3.4-3.4 3.4-3.4-3.4z", "m0 3.4l3.2-5.6h-6.4z");
  return fmt::format("M{:.1f} {:.1f}{}", x, y, shapes.at(pen.colour % shapes.size()));
}

double text_width(std::string_view text) {
  return letter_width * double(width_of(printable(text)));
}

double tick_width(std::string_view label) {
  return digit_width * double(width_of(printable(label)));
}

/// Leaves room for the longest label of the y axis.
double left_edge_for(const Scale& y) {
  double left = least_plot_left;
  for (const double tick : y.ticks())
    left = std::max(left, std::ceil(tick_width(tick_label(tick))) + 6);
  return left;
}

std::string key_entry(Pen pen, const std::string& name) {
  return fmt::format(R"(<span><svg class="{}" viewBox="0 0 26 10"><path class="line" d="M0 5H26"/>)"
                     R"(<path class="dots" d="{}"/></svg>{}</span>)",
                     pen_classes(pen), marker_path(pen, 13, 5), html_text(name));
}

struct Plot {
  const Chart& chart;
  double plot_left;
  Scale x;
  Scale y;

  std::string axes() const {
    std::string grid;
    std::string labels =
        svg_text((plot_left + plot_right) / 2, chart_height - 4, chart.x_name, "middle");
    for (const double tick : y.ticks()) {
      grid += fmt::format("M{} {:.1f}H{}", plot_left, y(tick), plot_right);
      labels += svg_text(plot_left - 4, y(tick) + 4, tick_label(tick), "end");
    }
    double spacing = 0;
    for (const auto& entry : chart.x_labels)
      spacing = std::max(spacing, tick_width(entry.second) + 4);
    double last = -drawing_width;
    for (const auto& [value, label] : chart.x_labels) {
      const double half = tick_width(label) / 2 + 1;
      const double in_view = std::max(half, std::min(x(value), drawing_width - half));
      if (in_view - last < spacing) continue;
      last = in_view;
      grid += fmt::format("M{:.1f} {}V{}", x(value), plot_top, plot_bottom + 3);
      labels += svg_text(in_view, plot_bottom + 15, label, "middle");
    }
    if (chart.level) {
      labels += fmt::format(R"(<path class="level" d="M{} {:.1f}H{}"/>)", plot_left,
                            y(*chart.level), plot_right);
    }
    return fmt::format(R"(<path class="grid" d="{}"/>{})", grid, labels);
  }

  std::string trace(const Trace& drawn) const {
    std::string line;
    std::string band;
    std::string dots;
    const Point* previous = nullptr;
    double previous_x = 0;
    for (const auto& entry : chart.x_labels) {
      const auto found = drawn.points.find(entry.first);
      const Point* point = found == drawn.points.end() ? nullptr : &found->second;
      const double at = x(entry.first);
      if (point != nullptr) {
        line += fmt::format("{}{:.1f} {:.1f}", previous != nullptr ? 'L' : 'M', at, y(point->y));
        dots += marker_path(drawn.pen, at, y(point->y));
      }
      if (point != nullptr && point->band) {
        // A point on its own gets a short bar.
        const bool joined = previous != nullptr && previous->band;
        const Interval from = joined ? *previous->band : *point->band;
        band += fmt::format("M{:.1f} {:.1f}V{:.1f}L{:.1f} {:.1f}V{:.1f}z",
                            joined ? previous_x : at - 3, y(from.low), y(from.high),
                            joined ? at : at + 3, y(point->band->high), y(point->band->low));
      }
      previous = point;
      previous_x = at;
    }
    return fmt::format(R"(<g class="{}"><path class="band" d="{}"/><path class="line" d="{}"/>)"
                       R"(<path class="dots" d="{}"/></g>)",
                       pen_classes(drawn.pen), band, line, dots);
  }

  /// Every trace's value at one x, in the corner that is further from it.
  std::string tip(double value, const std::string& label) const {
    std::vector<std::string> lines{label};
    for (const Trace& each : chart.traces) {
      const auto found = each.points.find(value);
      if (found == each.points.end()) continue;
      const auto& [y_value, band] = found->second;
      lines.push_back(
          fmt::format("{:>6} {}{}", format_number(y_value), each.name, band_text(band)));
    }
    if (lines.size() > most_tip_lines) {
      lines[most_tip_lines - 1] = fmt::format("and {} more", lines.size() - most_tip_lines + 1);
      lines.resize(most_tip_lines);
    }
    double width = 0;
    for (const std::string& line : lines) width = std::max(width, text_width(line) + 10);
    const double left = x(value) > drawing_width / 2 ? 1 : std::max(1.0, drawing_width - 1 - width);
    std::string svg =
        fmt::format(R"(<g class="tip"><rect x="{:.0f}" y="1" width="{:.0f}" height="{}" rx="3"/>)",
                    left, width, 13 * lines.size() + 7);
    double baseline = 1;
    for (const std::string& line : lines) svg += svg_text(left + 5, baseline += 13, line);
    return svg + "</g>";
  }

  std::string hover_areas() const {
    std::string svg;
    double left = plot_left;
    for (auto at = chart.x_labels.begin(); at != chart.x_labels.end(); ++at) {
      const auto next = std::next(at);
      const double right =
          next == chart.x_labels.end() ? plot_right : (x(at->first) + x(next->first)) / 2;
      svg += fmt::format(
          R"(<g class="probe" tabindex="-1"><rect x="{:.1f}" y="{}" width="{:.1f}" height="{}"/>{}</g>)",
          left, plot_top, right - left, plot_bottom - plot_top, tip(at->first, at->second));
      left = right;
    }
    return svg;
  }
};

}  // namespace

std::string svg_text(double x, double y, std::string_view text, std::string_view anchor) {
  const std::string classes = anchor.empty() ? "" : fmt::format(R"( class="{}")", anchor);
  return fmt::format(R"(<text x="{:.0f}" y="{:.0f}"{}>{}</text>)", x, y, classes, html_text(text));
}

std::string figure_html(const std::string& caption, double height, const std::string& drawing,
                        const std::string& key) {
  return fmt::format(
      R"(<figure><figcaption>{0}</figcaption><svg viewBox="0 0 {1} {2:.0f}" role="img" )"
      R"(aria-label="{0}">{3}</svg><div class="key">{4}</div></figure>)"
      "\n",
      html_text(caption), drawing_width, height, drawing, key);
}

std::string draw_chart(Chart chart) {
  std::erase_if(chart.traces, [](const Trace& trace) { return trace.points.empty(); });
  if (chart.traces.empty()) return "";
  std::vector<double> xs;
  xs.reserve(chart.x_labels.size());
  for (const auto& entry : chart.x_labels) xs.push_back(entry.first);
  std::vector<double> ys;
  if (chart.level) ys.push_back(*chart.level);
  for (const Trace& trace : chart.traces) {
    for (const auto& [x, point] : trace.points) {
      ys.push_back(point.y);
      if (point.band) ys.insert(ys.end(), {point.band->low, point.band->high});
    }
  }

  const Scale y(ys, chart.logarithmic, plot_bottom, plot_top);
  const double left = left_edge_for(y);
  const Plot plot{chart, left, Scale(xs, true, left, plot_right), y};
  std::string behind = plot.axes();
  for (const auto& [from, to, pen] : chart.zones) {
    const auto place = [&](double x) { return plot.x(std::clamp(x, xs.front(), xs.back())); };
    behind +=
        fmt::format(R"(<path class="band {}" d="M{:.1f} {}H{:.1f}V{}H{:.1f}z"/>)", pen_classes(pen),
                    place(from), plot_top, place(to), plot_bottom, place(from));
  }
  std::string in_front;
  std::string key;
  std::size_t faint = 0;
  for (const Trace& trace : chart.traces) {
    (trace.pen.is_faint ? behind : in_front) += plot.trace(trace);
    faint += trace.pen.is_faint ? 1 : 0;
    if (!trace.pen.is_faint) key += key_entry(trace.pen, trace.name);
  }
  if (faint > 0) key += key_entry({.is_faint = true}, fmt::format("{} more: hover for all", faint));
  return figure_html(chart.title, chart_height, behind + in_front + plot.hover_areas(), key);
}

std::string draw_bars(const std::string& title, std::vector<Bar> bars) {
  constexpr std::size_t most_bars = 40;
  constexpr double left = 6;
  constexpr double right = drawing_width - 6;
  constexpr double pitch = 23;
  if (bars.empty()) return "";
  std::ranges::stable_sort(bars, {}, [](const Bar& bar) { return bar.point.y; });
  const std::size_t left_out = bars.size() - std::min(bars.size(), most_bars);
  bars.resize(bars.size() - left_out);
  const double longest = bars.back().point.y;

  std::string drawing;
  double y = 0;
  for (const Bar& bar : bars) {
    const double length = longest > 0 ? (right - left) * bar.point.y / longest : 0;
    drawing +=
        svg_text(left, y + 13, bar.name) +
        svg_text(right, y + 13, format_number(bar.point.y) + band_text(bar.point.band), "end") +
        fmt::format(R"(<rect class="dots {}" x="{}" y="{}" width="{:.1f}" height="5"/>)",
                    pen_classes(bar.pen), left, y + 16, length);
    y += pitch;
  }
  return figure_html(title, y + 2, drawing,
                     left_out == 0 ? "" : fmt::format("and {} slower ones", left_out));
}

}  // namespace ranksweep
