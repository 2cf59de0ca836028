#include <algorithm>
#include <functional>

#include <fmt/format.h>

#include "analysis/groups.hpp"
#include "analysis/report/display.hpp"
#include "analysis/report/notes.hpp"
#include "core/pairing.hpp"

namespace ranksweep {
namespace {

/// "a, b and c"
std::string listed(std::vector<std::string> names) {
  const std::string last = std::move(names.back());
  names.pop_back();
  return names.empty() ? last : join(names) + " and " + last;
}

bool lacks_check(const Row* row) { return row->check != Check::passed; }

/// The winner of a case, or why it has none. Empty where nothing was there to compete.
std::string winner_of(const Rows& rows) {
  std::vector<std::string> tied;
  const Rows competitors = ranked_among(rows);
  for (const Row* row : competitors) {
    if (row->standing == Standing::fastest) return row->variant_text();
    if (row->standing == Standing::ahead)
      return row->variant_text() + " (not proven: too few launches)";
    if (row->standing == Standing::tied) tied.push_back(row->variant_text());
  }
  if (!tied.empty()) {
    const bool is_early = std::ranges::all_of(competitors, &Row::is_within_launch);
    return "tie of " + listed(tied) + (is_early ? " (too few launches to prove a lead)" : "");
  }
  if (competitors.size() < 2) return "";
  const auto unchecked = static_cast<std::size_t>(std::ranges::count_if(competitors, lacks_check));
  return competitors.size() - unchecked < 2 ? "no winner, as that takes two checked variants"
                                            : "no winner, as there are no samples to pair";
}

/// A line for each name that some cases of the curve have, with the ranges that have it.
std::string ranges_by(const Section& curve,
                      const std::function<std::string(const Rows&)>& name_of_case) {
  if (curve.axes.empty()) return name_of_case(curve.cases.front());
  std::vector<std::string> names;
  for (const Rows& rows : curve.cases) names.push_back(name_of_case(rows));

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

/// One of them may well have a shorter time than the winner.
std::string left_out_line(const Section& curve) {
  Groups<bool> left_out;
  for (const Rows& rows : curve.cases) {
    for (const Row* row : ranked_among(rows)) {
      if (lacks_check(row)) left_out[row->variant_text()] = true;
    }
  }
  return left_out.size() == 0 ? "" : "\nleft out where unchecked: " + join(left_out.keys());
}

std::string ratio_range(const std::vector<double>& ratios) {
  const auto [least, most] = std::ranges::minmax(ratios);
  return fmt::format("{:.2f}x{}", least, ratios.size() > 1 ? fmt::format(" to {:.2f}x", most) : "");
}

/// The table's own speed-ups are over the library as most programs call it, which is not its best.
std::string lines_against_library(const Section& curve) {
  Groups<std::vector<double>> ratios;
  for (const Rows& rows : curve.cases) {
    for (const Row* row : ranked_among(rows)) {
      if (row->speedup_over_library)
        ratios[row->variant_text()].push_back(row->speedup_over_library->ratio);
    }
  }
  std::string lines;
  for (const auto& [variant, all] : ratios)
    lines += fmt::format("\n{} over the library's best: {}", variant, ratio_range(all));
  return lines;
}

std::string unpaired_lines(const Section& curve, const std::string& variant) {
  std::vector<double> ratios;
  std::string over;
  const std::string verdicts = ranges_by(curve, [&](const Rows& rows) -> std::string {
    const auto row = std::ranges::find(rows, variant, &Row::variant_text);
    if (row == rows.end() || !(*row)->unpaired_speedup) return "";
    const Speedup& speedup = *(*row)->unpaired_speedup;
    ratios.push_back(speedup.ratio);
    over = speedup.over;
    if (!speedup.low) return "  not tested for significance, which needs --launches 3";
    return is_unclear(speedup) ? "  no clear change" : speedup.ratio > 1 ? "  faster" : "  slower";
  });
  if (ratios.empty()) return "";
  return fmt::format("{} over {}: {}\n{}", variant, over, ratio_range(ratios), verdicts);
}

/// Leaves out the curves whose text is empty.
Notes note_for_each_curve(const char* title, const std::vector<Section>& sections,
                          std::string (*text_of)(const Section&)) {
  Notes notes{title};
  for (const Section& section : sections) {
    for (const Section& curve : curves_of(section)) {
      if (std::string text = text_of(curve); !text.empty())
        notes.entries.push_back({{curve.title}, std::move(text)});
    }
  }
  return notes;
}

struct Wins {
  std::size_t count = 0;
  /// The largest speed-up among them.
  const Speedup* best = nullptr;
};

/// Empty when no case had a contest.
std::string headline_of(const Groups<Rows>& cases) {
  constexpr std::size_t most_names = 3;
  Groups<Wins> by_variant;
  std::size_t contests = 0;
  std::size_t decided = 0;
  for (const auto& [identity, rows] : cases) {
    contests += winner_of(rows).empty() ? 0 : 1;
    for (const Row* row : ranked_among(rows)) {
      if (row->standing != Standing::fastest) continue;
      Wins& wins = by_variant[row->variant_text()];
      ++wins.count;
      ++decided;
      const auto& lead = row->speedup_over_library ? row->speedup_over_library : row->speedup;
      if (lead && (wins.best == nullptr || lead->ratio > wins.best->ratio)) wins.best = &*lead;
    }
  }
  if (contests == 0) return "";
  if (decided == 0) return "no clear winner in " + count_of(contests, "case");

  std::vector ranked(by_variant.begin(), by_variant.end());
  std::ranges::stable_sort(ranked, std::greater(), [](auto& entry) { return entry.second.count; });
  const auto& [name, wins] = ranked.front();
  std::string text =
      fmt::format("{} is fastest in {} of {}", name, wins.count, count_of(contests, "case"));
  if (wins.best != nullptr) {
    text += fmt::format(" ({}{:.2f}x over {})", wins.count > 1 ? "up to " : "", wins.best->ratio,
                        wins.best->over);
  }
  std::size_t unnamed = decided - wins.count;
  for (std::size_t i = 1; i < std::min(ranked.size(), most_names); ++i) {
    text += fmt::format(", {} in {}", ranked[i].first, ranked[i].second.count);
    unnamed -= ranked[i].second.count;
  }
  if (unnamed > 0) text += fmt::format(", others in {}", unnamed);
  if (decided < contests) text += fmt::format("; no clear winner in {}", contests - decided);
  return text;
}

}  // namespace

Notes winners(const std::vector<Section>& sections) {
  return note_for_each_curve("Fastest", sections, [](const Section& curve) {
    const std::string ranges = curve.variants.size() < 2 ? "" : ranges_by(curve, winner_of);
    return ranges.empty() ? "" : ranges + left_out_line(curve) + lines_against_library(curve);
  });
}

Notes algorithms(const std::vector<Section>& sections) {
  return note_for_each_curve("What the library ran", sections, [](const Section& curve) {
    Groups<bool> known;
    for (const Row* row : rows_of(curve)) {
      if (!row->algorithm.empty()) known[row->variant_text()] = true;
    }
    std::vector<std::string> lines;
    for (const std::string& variant : known.keys()) {
      lines.push_back(ranges_by(curve, [&](const Rows& rows) {
        const auto row = std::ranges::find(rows, variant, &Row::variant_text);
        const bool is_known = row != rows.end() && !(*row)->algorithm.empty();
        return is_known ? variant + ", " + (*row)->algorithm : "";
      }));
    }
    return join(lines, "\n");
  });
}

Notes unpaired_speedups(const std::vector<Section>& sections) {
  constexpr auto title = "Across --env values (unpaired: each value ran in separate jobs)";
  return note_for_each_curve(title, sections, [](const Section& curve) {
    std::vector<std::string> lines = curve.variants;
    for (std::string& line : lines) line = unpaired_lines(curve, line);
    std::erase(lines, "");
    return join(lines, "\n");
  });
}

std::vector<std::string> headlines(const Results& results) {
  Groups<Groups<Rows>> benchmarks;
  for (const Row& row : results.rows) benchmarks[row.benchmark][case_identity(row)].push_back(&row);
  std::vector<std::string> lines;
  for (const auto& [name, cases] : benchmarks) {
    const std::string headline = headline_of(cases);
    if (!headline.empty()) lines.push_back(fmt::format("{}: {}", name, headline));
  }
  return lines;
}

}  // namespace ranksweep
