#include <algorithm>

#include <fmt/format.h>

#include "analysis/diagnose/diagnosis_output.hpp"
#include "analysis/groups.hpp"

namespace ranksweep {
namespace {

/// A group of more findings than this is summed up.
constexpr std::size_t most_listed = 5;

using FindingGroups = Groups<std::vector<const Finding*>>;

/// "5 dead links"
std::string counted_findings(const Finding& finding, std::size_t count) {
  const auto with_state = [&](const std::string& noun) {
    return finding.state == Health::wrong
               ? count_of(count, noun) + " with wrong results"
               : count_of(count, fmt::format("{} {}", name_of(finding.state), noun));
  };
  switch (finding.kind) {
    case Cause::missing_gpu: return count_of(count, "host") + " with a missing GPU";
    case Cause::device: return with_state("GPU position");
    case Cause::islands: return fmt::format("{} islands", finding.groups.size());
    case Cause::scale: return "trouble in larger jobs";
    case Cause::setting: return "trouble that follows a setting";
    case Cause::cluster: return count_of(count, "fault") + " of the whole cluster";
    case Cause::unexplained: return "bad runs whose cause is unknown";
    default: return with_state(std::string(name_of(finding.kind)));
  }
}

std::string diagnosis_headline(const ClusterDiagnosis& diagnosis, const FindingGroups& groups) {
  const std::string hosts = count_of(diagnosis.hosts.size(), "host");
  if (diagnosis.findings.empty()) {
    const std::size_t unjudged = diagnosis.hosts_in(HostState::not_judged).size();
    if (diagnosis.host_status.size() < diagnosis.hosts.size())
      return fmt::format("The file has no finding for {}, and does not say how many were judged.",
                         hosts);
    if (unjudged == diagnosis.hosts.size())
      return fmt::format("There is too little data to judge {}.", hosts);
    return unjudged == 0 ? fmt::format("No fault was found in {}.", hosts)
                         : fmt::format("{} of {} could not be judged. The others are healthy.",
                                       unjudged, hosts);
  }
  std::vector<std::string> parts;
  for (const auto& [kind, findings] : groups) {
    // One GPU position may have a finding for each of several tests.
    std::set<std::string_view> devices;
    for (const Finding* finding : findings) devices.insert(finding->device);
    parts.push_back(counted_findings(
        *findings[0], findings[0]->kind == Cause::device ? devices.size() : findings.size()));
  }
  return fmt::format("Found in {}: {}.", hosts, join(parts));
}

/// Splits a list into ranges of hosts that each fit a line.
std::vector<std::string> host_ranges(const HostNameList& hosts) {
  constexpr std::size_t longest = 80;
  const std::string all = format_hosts(hosts);
  if (all.size() <= longest || hosts.size() == 1) return {all};
  const auto middle = hosts.begin() + std::ssize(hosts) / 2;
  std::vector<std::string> ranges = host_ranges({hosts.begin(), middle});
  std::ranges::move(host_ranges({middle, hosts.end()}), std::back_inserter(ranges));
  return ranges;
}

Commands remedies(const ClusterDiagnosis& diagnosis) {
  std::vector<std::string> commands;
  if (diagnosis.scheduler == Scheduler::kubernetes) {
    constexpr std::size_t most_on_a_line = 4;
    for (std::span<const std::string> rest = diagnosis.exclude; !rest.empty();) {
      const auto some = rest.first(std::min(rest.size(), most_on_a_line));
      commands.push_back("kubectl cordon -- " + shell_quoted({some.begin(), some.end()}));
      rest = rest.subspan(some.size());
    }
    return {"What to do", {{"To keep new pods off these nodes, run", commands}}};
  }
  std::map<std::string_view, const Finding*> simplest;
  for (const Finding& finding : diagnosis.findings) {
    for (const std::string& host : finding.hosts) {
      const Finding*& known = simplest.try_emplace(host, &finding).first->second;
      if (finding.state != Health::unstable && finding.kind < known->kind) known = &finding;
    }
  }
  Groups<HostNameList> by_reason;
  for (const std::string& host : diagnosis.exclude) {
    const Finding& cause = *simplest.at(host);
    by_reason[cause.kind == Cause::missing_gpu
                  ? "missing GPU"
                  : fmt::format(
                        "{} {}",
                        cause.state == Health::wrong ? "wrong results from" : name_of(cause.state),
                        cause.device.empty() ? name_of(cause.kind) : cause.device)]
        .push_back(host);
  }
  for (const auto& [reason, hosts] : by_reason) {
    for (const std::string& range : host_ranges(hosts)) {
      commands.push_back(shell_quoted({"scontrol", "update", "nodename=" + range, "state=drain",
                                       "reason=ranksweep: " + reason}));
    }
  }
  return {"What to do",
          {{"To leave the bad hosts out of a job, pass",
            {shell_quoted({"--exclude=" + format_hosts(diagnosis.exclude)})}},
           {"To drain them, run", commands}}};
}

Notes plain_list(const std::string& title, const std::vector<std::string>& lines) {
  return lines.empty() ? Notes{} : Notes{title, {{{}, join(lines, "\n")}}};
}

class DiagnosisReport {
 public:
  DiagnosisReport(const ClusterDiagnosis& diagnosis, Detail detail)
      : diagnosis_(diagnosis), detail_(detail) {
    for (const Finding& finding : diagnosis.findings)
      groups_[counted_findings(finding, 1)].push_back(&finding);
  }

  Document build(Medium medium) {
    body_ = {Headline{diagnosis_headline(diagnosis_, groups_), !diagnosis_.findings.empty()},
             Paragraph{{state_counts()}}};
    medium == Medium::page ? add_page() : add_text();
    add_levels();
    body_.emplace_back(plain_list("Limits", diagnosis_.notes));
    return {.title = "Diagnosis of " + count_of(diagnosis_.hosts.size(), "host"),
            .body = std::move(body_)};
  }

 private:
  std::string state_counts() const {
    std::vector<std::string> parts;
    for (const std::string_view name : Names<HostState>::all) {
      if (const std::size_t count = diagnosis_.hosts_in(parse_name<HostState>(name)).size())
        parts.push_back(fmt::format("{} {}", count, replace_all(name, "_", " ")));
    }
    return diagnosis_.findings.empty() || parts.empty() ? "" : "Hosts: " + join(parts) + ".";
  }

  std::string host_list(const HostNameList& hosts) const {
    return detail_ == Detail::brief ? brief_hosts(hosts) : join(host_ranges(hosts));
  }

  static std::string message_of(const Finding& finding) {
    return (finding.is_new == true ? "New: " : "") + finding.message;
  }

  static std::string summary_of(const std::vector<const Finding*>& findings) {
    std::set<std::string> hosts;
    for (const Finding* finding : findings)
      hosts.insert(finding->hosts.begin(), finding->hosts.end());
    return fmt::format("There are {}{}.", counted_findings(*findings[0], findings.size()),
                       hosts.empty() ? "" : ", on " + brief_hosts({hosts.begin(), hosts.end()}));
  }

  /// The evidence comes last, or it would push the commands out of view.
  void add_text() {
    Paragraph messages;
    std::vector<std::string> evidence;
    bool has_left_out = false;
    for (const auto& [kind, findings] : groups_) {
      const bool is_summed_up = detail_ == Detail::brief && findings.size() > most_listed;
      has_left_out |= is_summed_up;
      if (is_summed_up) messages.sentences.push_back(summary_of(findings) + " For example:");
      for (const Finding* finding : std::span(findings).first(is_summed_up ? 2 : findings.size())) {
        messages.sentences.push_back((is_summed_up ? "  " : "") + message_of(*finding));
        std::ranges::copy(finding->evidence, std::back_inserter(evidence));
      }
    }
    if (has_left_out)
      messages.sentences.emplace_back("--html FILE and --json FILE have every finding.");
    body_.emplace_back(std::move(messages));
    add_hosts_and_remedies();
    body_.emplace_back(plain_list("Evidence", evidence));
  }

  void add_page() {
    Paragraph overview;
    for (const auto& [kind, findings] : groups_) {
      if (findings.size() > most_listed) {
        overview.sentences.push_back(summary_of(findings));
      } else {
        for (const Finding* finding : findings) overview.sentences.push_back(message_of(*finding));
      }
    }
    body_.emplace_back(std::move(overview));
    if (!diagnosis_.host_status.empty())
      body_.emplace_back(Figures{draw_host_states(diagnosis_), true});
    if (!diagnosis_.pairs.empty()) body_.emplace_back(Figures{draw_pair_matrix(diagnosis_), true});
    add_hosts_and_remedies();
    if (!diagnosis_.findings.empty()) body_.emplace_back(Heading{"Evidence"});
    for (const auto& [kind, findings] : groups_) {
      Table table{.title = counted_findings(*findings[0], findings.size()),
                  .heads = {"Finding", "Its worst runs"},
                  .text_columns = {0, 1},
                  .fold = findings.size() > most_listed ? Table::Fold::closed : Table::Fold::open};
      for (const Finding* finding : findings) {
        for (std::size_t i = 0; i < std::max<std::size_t>(1, finding->evidence.size()); ++i) {
          table.lines.push_back({i == 0 ? message_of(*finding) : "",
                                 i < finding->evidence.size() ? finding->evidence[i] : ""});
        }
      }
      body_.emplace_back(std::move(table));
    }
  }

  void add_hosts_and_remedies() {
    std::vector<std::string> lines;
    const auto add_line = [&](const std::string& label, const HostNameList& hosts,
                              const std::string& comment = "") {
      if (!hosts.empty()) lines.push_back(label + ": " + host_list(hosts) + comment);
    };
    if (const auto& changes = diagnosis_.changes) {
      add_line("Newly bad or suspect", changes->newly_bad);
      add_line("Still bad or suspect", changes->still_bad);
      add_line("Recovered", changes->recovered);
      add_line("No longer judged", changes->no_longer_judged);
      for (const std::string& message : changes->findings_gone)
        lines.push_back("Not found again: " + message);
      if (lines.empty()) lines.emplace_back("No host has changed its state.");
      body_.emplace_back(plain_list("Since the baseline", std::exchange(lines, {})));
    }
    if (!diagnosis_.exclude.empty()) body_.emplace_back(remedies(diagnosis_));
    add_line("Suspect, and not to be drained on this evidence",
             diagnosis_.hosts_in(HostState::suspect));
    Groups<HostNameList> by_reason;
    for (const HostStatus& host : diagnosis_.host_status) {
      if (host.state == HostState::not_judged)
        by_reason[host.reason.value_or("")].push_back(host.name);
    }
    for (const auto& [reason, hosts] : by_reason) add_line("Not judged", hosts, ". " + reason);
    body_.emplace_back(plain_list("Hosts to look at", lines));
  }

  void add_levels() {
    std::vector<std::string> compared;
    std::vector<std::string> others;
    for (const std::string& line : diagnosis_.levels)
      (line.find(not_compared) == std::string::npos ? compared : others).push_back(line);
    // A level that is itself a finding is the best that was seen, and no healthy one.
    const bool is_healthy = std::ranges::none_of(diagnosis_.findings, [](const Finding& finding) {
      return finding.kind == Cause::cluster || finding.kind == Cause::scale;
    });
    body_.emplace_back(plain_list(is_healthy ? "Healthy levels" : "Best levels", compared));
    body_.emplace_back(plain_list("Measured, but not compared", others));
  }

  const ClusterDiagnosis& diagnosis_;
  Detail detail_;
  FindingGroups groups_;
  std::vector<Document::Block> body_;
};

}  // namespace

Document diagnosis_document(const ClusterDiagnosis& diagnosis, Medium medium, Detail detail) {
  return DiagnosisReport(diagnosis, detail).build(medium);
}

}  // namespace ranksweep
