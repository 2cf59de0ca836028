#include <algorithm>

#include <fmt/format.h>

#include "analysis/report/display.hpp"
#include "analysis/report/groups.hpp"
#include "analysis/report/notes.hpp"

namespace ranksweep {
namespace {

/// How fast a variant is, on a scale that the variants of its case share.
struct Speed {
  std::string variant;
  double speed;
  double low;
  double high;
};

/// Paired speed-ups are sharper than latencies, so they decide wherever a reference has run.
std::vector<Speed> standings_of(const Results& results, const Rows& rows) {
  const auto unpaired = std::count_if(rows.begin(), rows.end(), [](const Row* row) {
    return row->status == Status::ok && !row->speedup;
  });
  std::vector<Speed> standings;
  for (const Row* row : rows) {
    const auto latency = shown_latency(results, *row);
    if (!latency || *latency <= 0) continue;
    if (unpaired == 1 && row->speedup) {
      const Speedup& speedup = *row->speedup;
      standings.push_back({row->variant, speedup.ratio, speedup.low.value_or(0),
                           speedup.high.value_or(speedup.ratio)});
    } else {
      const double speed = unpaired == 1 ? 1 : 1 / *latency;
      standings.push_back({row->variant, speed, speed, speed});
    }
  }
  return standings;
}

/// The fastest variant, with those that cannot be told from it. Empty without a contest.
std::string winner_of(const Results& results, const Rows& rows) {
  const std::vector<Speed> standings = standings_of(results, rows);
  if (standings.size() < 2) return "";
  const Speed& best =
      *std::max_element(standings.begin(), standings.end(),
                        [](const Speed& a, const Speed& b) { return a.speed < b.speed; });
  std::vector<std::string> level;
  for (const Speed& other : standings) {
    if (&other == &best || other.high >= best.low) level.push_back(other.variant);
  }
  return level.size() == 1 ? level.front() : fmt::format("tie of {}", join(level, " and "));
}

std::string winning_ranges(const Results& results, const Section& curve) {
  if (curve.axes.empty()) return winner_of(results, curve.cases.front());
  std::vector<std::string> names;
  for (const Rows& rows : curve.cases) names.push_back(winner_of(results, rows));

  const std::string& axis = curve.axes.front();
  const auto label = [&](std::size_t i) { return axis_label(*curve.cases[i].front(), axis); };
  Groups<std::vector<std::string>> ranges;
  for (std::size_t first = 0, last = 0; first < names.size(); first = ++last) {
    while (last + 1 < names.size() && names[last + 1] == names[first]) ++last;
    if (names[first].empty()) continue;
    ranges[names[first]].push_back(label(first) + (last == first ? "" : " to " + label(last)));
  }
  std::vector<std::string> lines;
  for (const auto& [name, spans] : ranges) {
    lines.push_back(fmt::format("{}: {}{}", name, axis == "bytes" ? "" : axis + " ", join(spans)));
  }
  return join(lines, "\n");
}

}  // namespace

Notes winners(const Results& results, const std::vector<Section>& sections) {
  Notes notes{"Fastest"};
  for (const Section& section : sections) {
    if (section.variants.size() < 2) continue;
    for (const Section& curve : curves_of(section)) {
      const std::string ranges = winning_ranges(results, curve);
      if (!ranges.empty()) notes.entries.push_back({{curve.title}, ranges});
    }
  }
  return notes;
}

}  // namespace ranksweep
