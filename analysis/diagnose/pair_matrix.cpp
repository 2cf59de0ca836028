#include <algorithm>

#include <fmt/format.h>

#include "analysis/diagnose/diagnosis_output.hpp"
#include "analysis/report/display.hpp"
#include "analysis/report/html/chart.hpp"
#include "analysis/report/html/page.hpp"

namespace ranksweep {
namespace {

/// Beyond this, names would not be legible, and only bad cells say what they are on hover.
constexpr std::size_t most_named_hosts = 48;
/// Fixed, so that the same shade means the same on every page.
constexpr double full_loss = 0.5;

/// Each host's line in the matrix: island by island, and then the rest.
std::vector<std::size_t> matrix_lines(const ClusterDiagnosis& diagnosis) {
  std::map<std::string, std::size_t> lines;
  for (const Finding& finding : diagnosis.findings) {
    for (const HostNameList& island : finding.groups) {
      for (const std::string& host : island) lines.emplace(host, lines.size());
    }
  }
  std::vector<std::size_t> by_host;
  by_host.reserve(diagnosis.hosts.size());
  for (const std::string& host : diagnosis.hosts)
    by_host.push_back(lines.emplace(host, lines.size()).first->second);
  return by_host;
}

}  // namespace

std::string draw_pair_matrix(const ClusterDiagnosis& diagnosis) {
  const std::vector<std::string>& hosts = diagnosis.hosts;
  const std::vector<std::size_t> lines = matrix_lines(diagnosis);
  const bool has_names = hosts.size() <= most_named_hosts;
  std::size_t longest = 0;
  for (const std::string& host : hosts) longest = std::max(longest, width_of(printable(host)));
  const double font = std::min(8.0, 220.0 / double(hosts.size()));
  const double margin = has_names ? std::min(130.0, 6 + 0.65 * font * double(longest)) : 4;
  const double cell = (drawing_width - margin - 4) / double(hosts.size());
  const auto at = [&](std::size_t host) { return margin + cell * double(lines[host]); };

  std::string svg = fmt::format(R"(<g font-size="{:.1f}">)", font);
  for (std::size_t host = 0; has_names && host < hosts.size(); ++host) {
    const double middle = at(host) + cell / 2 + font / 3;
    svg += fmt::format(
        R"svg(<text x="{0:.1f}" y="{1:.1f}" class="end">{2}</text><text x="-{0:.1f}" y="{1:.1f}" transform="rotate(-90)">{2}</text>)svg",
        margin - 3, middle, html_text(hosts[host]));
  }
  svg += "</g>";
  for (const auto& [first, second, health, share] : diagnosis.pairs) {
    const double loss = std::clamp((1 - share.value_or(1)) / full_loss, 0.0, 1.0);
    const std::string state = health > Health::slow || !share
                                  ? std::string(name_of(health))
                                  : fmt::format("{:.0f}% of the healthy level", 100 * *share);
    const std::string title =
        has_names || health != Health::ok
            ? html_element("title",
                           fmt::format("{} with {}: {}", hosts[first], hosts[second], state))
            : "";
    const auto square = [&](std::size_t x, std::size_t y) {
      return fmt::format("M{0:.2f} {1:.2f}h{2:.2f}v{2:.2f}h-{2:.2f}z", at(x), at(y),
                         cell * (has_names ? 0.94 : 1));
    };
    svg += fmt::format(R"(<path class="pair-{}" fill-opacity="{:.2f}" d="{}{}">{}</path>)",
                       name_of(health), health > Health::slow ? 1 : 0.25 + 0.75 * loss,
                       square(first, second), square(second, first), title);
  }
  std::string key;
  for (const Health health : {Health::ok, Health::slow, Health::dead, Health::wrong}) {
    key += fmt::format(
        R"(<span><svg viewBox="0 0 26 10"><path class="pair-{0}" fill-opacity="{1}" d="M0 0h26v10H0z"/></svg>{0}</span>)",
        name_of(health), health == Health::ok ? 0.25 : 1);
  }
  key += html_element("span", "Deeper is slower; blank was not measured.", "muted");
  return figure_html("Each pair of hosts, in its worst test", drawing_width, svg, key);
}

}  // namespace ranksweep
