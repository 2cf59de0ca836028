#pragma once

#include <string>
#include <vector>

#include "analysis/report/html/chart.hpp"

namespace ranksweep {

struct Bar {
  std::string name;
  Pen pen;
  Point point;
};

/// A <figure> with a labelled bar for each, the shortest first; nothing when there is none.
std::string draw_bars(const std::string& title, std::vector<Bar> bars);

}  // namespace ranksweep
