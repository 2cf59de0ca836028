#include <algorithm>
#include <ostream>

#include <fmt/format.h>

#include "analysis/diagnose/diagnosis_output.hpp"
#include "analysis/groups.hpp"

namespace ranksweep {
namespace {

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
