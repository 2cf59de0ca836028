// Draws the hosts' states, and the matrix of pairs.
#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "analysis/diagnose/diagnosis_output.hpp"
#include "analysis/report/html/chart.hpp"
#include "analysis/report/html/page.hpp"
#include "analysis/text.hpp"

namespace ranksweep {
namespace {

/// Beyond this, not every name would be legible.
constexpr std::size_t most_named_lines = 48;
/// Beyond this, a cell would be too small to see, so it stands for several pairs.
constexpr std::size_t most_matrix_lines = 64;
/// Fixed, so that the same shade means the same on every page.
constexpr double full_loss = 0.5;

std::string key_entry(std::string_view style, double opacity, std::string_view name) {
  return fmt::format(
      R"(<span><svg viewBox="0 0 26 10"><path class="pair-{}" fill-opacity="{}" d="M0 0h26v10H0z"/></svg>{}</span>)",
      style, opacity, name);
}

/// The hosts that ran in a pair: island by island, and then the rest.
std::vector<std::size_t> matrix_order(const ClusterDiagnosis& diagnosis) {
  std::map<std::string, std::size_t> island_of;
  for (const Finding& finding : diagnosis.findings) {
    for (std::size_t island = 0; island < finding.groups.size(); ++island) {
      for (const std::string& host : finding.groups[island]) island_of.emplace(host, island);
    }
  }
  std::set<std::size_t> paired;
  for (const PairHealth& pair : diagnosis.pairs) paired.insert({pair.first, pair.second});
  std::vector<std::size_t> order(paired.begin(), paired.end());
  std::ranges::stable_sort(order, {}, [&](std::size_t host) {
    const auto found = island_of.find(diagnosis.hosts[host]);
    return found == island_of.end() ? SIZE_MAX : found->second;
  });
  return order;
}

struct MatrixCell {
  PairHealth worst;
  std::size_t pairs = 0;
  std::size_t bad_pairs = 0;

  void add(const PairHealth& pair) {
    const auto gravity = [](const PairHealth& of) {
      return std::pair(of.health, -of.ratio.value_or(1));
    };
    if (pairs++ == 0 || gravity(pair) > gravity(worst)) worst = pair;
    bad_pairs += pair.health == Health::ok ? 0 : 1;
  }

  double opacity() const {
    // One bad pair must show, and a block of them must show more.
    if (pairs > 1) return bad_pairs == 0 ? 0.25 : 0.45 + 0.55 * double(bad_pairs) / double(pairs);
    if (worst.health != Health::ok && worst.health != Health::slow) return 1;
    return 0.25 + 0.75 * std::clamp((1 - worst.ratio.value_or(1)) / full_loss, 0.0, 1.0);
  }

  std::string title(const HostNameList& hosts) const {
    const bool shows_ratio =
        worst.ratio && (worst.health == Health::ok || worst.health == Health::slow);
    return fmt::format(
        "{}{} with {}: {}",
        pairs > 1 ? fmt::format("{} of {} pairs are bad; the worst is ", bad_pairs, pairs) : "",
        hosts[worst.first], hosts[worst.second],
        shows_ratio ? fmt::format("{:.0f}% of the healthy level", 100 * *worst.ratio)
                    : std::string(name_of(worst.health)));
  }
};

}  // namespace

std::string draw_pair_matrix(const ClusterDiagnosis& diagnosis) {
  const HostNameList& hosts = diagnosis.hosts;
  const std::vector<std::size_t> order = matrix_order(diagnosis);
  const std::size_t per_line = (order.size() + most_matrix_lines - 1) / most_matrix_lines;
  const std::size_t lines = (order.size() + per_line - 1) / per_line;
  std::vector<std::size_t> line_of(hosts.size());
  std::size_t longest = 0;
  for (std::size_t place = 0; place < order.size(); ++place) {
    line_of[order[place]] = place / per_line;
    longest = std::max(longest, width_of(printable(hosts[order[place]])));
  }
  const std::size_t label_step = lines > most_named_lines ? 4 : 1;
  const double font = std::min(8.0, 220.0 * double(label_step) / double(lines));
  const double margin = std::min(130.0, 6 + 0.65 * font * double(longest));
  const double width = (drawing_width - margin - 4) / double(lines);
  const auto at = [&](std::size_t line) { return margin + width * double(line); };

  std::string svg = fmt::format(R"(<g font-size="{:.1f}">)", font);
  for (std::size_t line = 0; line < lines; line += label_step) {
    svg += fmt::format(
        R"svg(<text x="{0:.1f}" y="{1:.1f}" class="end">{2}</text><text x="-{0:.1f}" y="{1:.1f}" transform="rotate(-90)">{2}</text>)svg",
        margin - 3, at(line) + width / 2 + font / 3, html_text(hosts[order[line * per_line]]));
  }
  svg += "</g>";
  std::map<std::pair<std::size_t, std::size_t>, MatrixCell> cells;
  for (const PairHealth& pair : diagnosis.pairs)
    cells[std::minmax(line_of[pair.first], line_of[pair.second])].add(pair);
  const auto square = [&](std::size_t x, std::size_t y) {
    return fmt::format("M{0:.2f} {1:.2f}h{2:.2f}v{2:.2f}h-{2:.2f}z", at(x), at(y), width * 0.94);
  };
  for (const auto& [place, cell] : cells) {
    svg +=
        fmt::format(R"(<path class="pair-{}" fill-opacity="{:.2f}" d="{}{}">{}</path>)",
                    name_of(cell.worst.health), cell.opacity(), square(place.first, place.second),
                    square(place.second, place.first), html_element("title", cell.title(hosts)));
  }
  std::string key;
  for (const std::string_view health : Names<Health>::all)
    key += key_entry(health, health == "ok" ? 0.25 : 1, health);
  key += html_element("span",
                      per_line == 1 ? "Deeper is slower; blank was not measured."
                                    : "Deeper is more bad pairs; blank was not measured.",
                      "muted");
  return figure_html(per_line == 1
                         ? "Each pair of hosts, in its worst run"
                         : fmt::format("Pairs of hosts, in blocks of {0} by {0}", per_line),
                     drawing_width, svg, key);
}

std::string draw_host_states(const ClusterDiagnosis& diagnosis) {
  // In the order of HostState.
  constexpr auto styles = name_list("ok", "slow", "unstable", "dead");
  const auto opacity_of = [](HostState state) {
    return state == HostState::healthy || state == HostState::not_judged ? 0.25 : 1;
  };
  const std::size_t count = diagnosis.host_status.size();
  const auto columns = std::max<std::size_t>(25, std::size_t(std::sqrt(2.5 * double(count))));
  const double width = (drawing_width - 12) / double(columns);
  std::string svg;
  double bottom = 0;
  for (std::size_t place = 0; place < count; ++place) {
    const HostStatus& host = diagnosis.host_status[place];
    const std::size_t line = place / columns;
    bottom = 4 + width * double(line + 1);
    svg += fmt::format(
        R"(<rect class="pair-{0}" fill-opacity="{1}" x="{2:.1f}" y="{3:.1f}" width="{4:.1f}" height="{4:.1f}">{5}</rect>)",
        styles.at(std::size_t(host.state)), opacity_of(host.state),
        6 + width * double(place % columns), bottom - width, width * 0.88,
        html_element("title", host.name + ": " + replace_all(name_of(host.state), "_", " ")));
  }
  std::string key;
  for (std::size_t state = 0; state < styles.size(); ++state) {
    key += key_entry(styles[state], opacity_of(HostState(state)),
                     replace_all(Names<HostState>::all[state], "_", " "));
  }
  return figure_html("Each host, in the order of their names", bottom + 4, svg, key);
}

}  // namespace ranksweep
