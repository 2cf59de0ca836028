#include "analysis/report/html/bars.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "analysis/report/display.hpp"

namespace ranksweep {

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
    drawing += svg_text(left, y + 13, bar.name) +
               svg_text(right, y + 13, point_text(bar.point), "end") +
               fmt::format(R"(<rect class="dots {}" x="{}" y="{}" width="{:.1f}" height="5"/>)",
                           pen_classes(bar.pen), left, y + 16, length);
    y += pitch;
  }
  return figure_html(title, y + 2, drawing,
                     left_out == 0 ? "" : fmt::format("and {} slower ones", left_out));
}

}  // namespace ranksweep
