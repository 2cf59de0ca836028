#include <algorithm>
#include <ostream>

#include <fmt/format.h>

#include "analysis/diagnose/diagnosis_output.hpp"
#include "analysis/groups.hpp"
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

/// "5 dead links"
std::string counted_findings(const Finding& finding, std::size_t count) {
  const std::string state(finding.state == Health::wrong ? "corrupting" : name_of(finding.state));
  switch (finding.kind) {
    case Cause::islands: return fmt::format("{} islands", finding.groups.size());
    case Cause::cluster: return count_of(count, "test") + " below the floor everywhere";
    case Cause::unexplained: return "trouble that nothing explains";
    case Cause::device: return count_of(count, state + " GPU position");
    default: return count_of(count, fmt::format("{} {}", state, name_of(finding.kind)));
  }
}

std::string diagnosis_headline(const ClusterDiagnosis& diagnosis) {
  const std::string hosts = count_of(diagnosis.hosts.size(), "host");
  if (!diagnosis.has_judged_any)
    return fmt::format("The file has no finding for {}, and does not say how many were judged.",
                       hosts);
  if (!*diagnosis.has_judged_any)
    return fmt::format("There is too little data to judge {}.", hosts);
  if (diagnosis.findings.empty()) return fmt::format("No fault was found in {}.", hosts);
  Groups<std::vector<const Finding*>> alike;
  for (const Finding& finding : diagnosis.findings)
    alike[counted_findings(finding, 1)].push_back(&finding);
  std::vector<std::string> parts;
  for (const auto& [kind, findings] : alike)
    parts.push_back(counted_findings(*findings.front(), findings.size()));
  const bool blames_host = std::ranges::count(diagnosis.findings, Cause::host, &Finding::kind) > 0;
  const bool is_sure =
      std::ranges::count(diagnosis.findings, Cause::unexplained, &Finding::kind) == 0;
  return fmt::format("Found in {}: {}.{}", hosts, join(parts),
                     !blames_host && is_sure ? " No host as a whole is at fault." : "");
}

std::vector<std::string> drain_commands(const ClusterDiagnosis& diagnosis) {
  std::vector<std::string> commands;
  for (const std::string& host : diagnosis.exclude) {
    const Finding* first = nullptr;
    for (const Finding& finding : diagnosis.findings) {
      const bool is_simpler = first == nullptr || finding.kind < first->kind;
      if (is_simpler && std::ranges::count(finding.hosts, host) > 0) first = &finding;
    }
    const std::string reason =
        fmt::format("reason=ranksweep: {} {}", name_of(first->state),
                    first->device.empty() ? name_of(first->kind) : first->device);
    commands.push_back(
        shell_quoted({"scontrol", "update", "nodename=" + host, "state=drain", reason}));
  }
  return commands;
}

Notes plain_list(const std::string& title, const std::vector<std::string>& lines) {
  return lines.empty() ? Notes{} : Notes{title, {{{}, join(lines, "\n")}}};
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

Document diagnosis_document(const ClusterDiagnosis& diagnosis, Medium medium) {
  Document document{.title = "Diagnosis of " + count_of(diagnosis.hosts.size(), "host"),
                    .body = {Headline{diagnosis_headline(diagnosis), !diagnosis.findings.empty()}}};
  std::vector<Document::Block>& body = document.body;
  if (medium == Medium::page && !diagnosis.pairs.empty())
    body.emplace_back(Figures{draw_pair_matrix(diagnosis), true});

  // A page has each finding's evidence under it. In text, that would push the commands out of view.
  Notes findings{.title = "Findings", .is_bad = true};
  Paragraph messages;
  std::vector<std::string> evidence;
  for (const Finding& finding : diagnosis.findings) {
    if (medium == Medium::page) {
      findings.entries.push_back({{finding.message}, join(finding.evidence, "\n")});
    } else {
      messages.sentences.push_back(finding.message);
      std::ranges::copy(finding.evidence, std::back_inserter(evidence));
    }
  }
  body.insert(body.end(), {findings, messages});
  if (!diagnosis.exclude.empty()) {
    const std::string exclude = shell_quoted({"--exclude=" + format_hosts(diagnosis.exclude)});
    body.emplace_back(
        Commands{"What to do",
                 {{"Leave out", {exclude}}, {"or drain (not done)", drain_commands(diagnosis)}}});
  }
  body.insert(body.end(),
              {plain_list("Evidence", evidence), plain_list("Healthy levels", diagnosis.levels),
               plain_list("Limits", diagnosis.notes)});
  return document;
}

}  // namespace ranksweep
