#include "analysis/diagnose/diagnosis_output.hpp"

#include <algorithm>
#include <ostream>

#include "analysis/input/document.hpp"
#include "analysis/report/display.hpp"
#include "analysis/report/groups.hpp"
#include "core/errors.hpp"

namespace ranksweep {

RANKSWEEP_JSON_FIELDS(Endpoint, host, devices)
RANKSWEEP_JSON_FIELDS(Observation, test, ends, health, rates, conditions, is_directed, is_busbw,
                      unit, model, message)
RANKSWEEP_JSON_FIELDS(LiveRecord, complete, settings, runs)

inline void from_json(const Json& json, Finding& value) {
  json.at("kind").get_to(value.kind);
  json.at("state").get_to(value.state);
  NLOHMANN_JSON_EXPAND(
      NLOHMANN_JSON_PASTE(RANKSWEEP_READ_FIELD, device, hosts, groups, message, evidence))
}

namespace {

Json finding_json(const Finding& finding) {
  Json json{{"kind", finding.kind}, {"state", finding.state}};
  if (!finding.device.empty()) json["device"] = finding.device;
  json["hosts"] = finding.hosts;
  if (!finding.groups.empty()) json["groups"] = finding.groups;
  json["message"] = finding.message;
  json["evidence"] = finding.evidence;
  return json;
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

}  // namespace

std::vector<Observation> LiveRecord::observations() const {
  std::vector<Observation> all;
  for (const auto& [key, seen] : runs) std::ranges::copy(seen, std::back_inserter(all));
  return all;
}

void write_diagnosis_json(std::ostream& out, const ClusterDiagnosis& diagnosis,
                          const LiveRecord* record) {
  Json findings = Json::array();
  for (const Finding& finding : diagnosis.findings) findings.push_back(finding_json(finding));
  Json json = object_with_room(9);
  json["exclude"] = diagnosis.exclude;
  json["findings"] = std::move(findings);
  json["hosts"] = diagnosis.hosts;
  json["levels"] = diagnosis.levels;
  json["notes"] = diagnosis.notes;
  if (record != nullptr) json.update(Json(*record));
  write_document(out, diagnosis_format, json);
}

bool is_diagnosis_file(const std::string& path) { return is_document(path, diagnosis_format); }

LiveRecord load_live_record(const std::string& path) {
  LiveRecord record;
  read_document(path, diagnosis_format, [&](const Json& json) {
    if (!json.contains("runs"))
      throw Error(
          "it is a diagnosis from files, and holds no measurement; `ranksweep report` shows it");
    record = json.get<LiveRecord>();
    for (const Observation& seen : record.observations()) {
      const auto is_absurd = [](const std::pair<std::int64_t, double>& rate) {
        return rate.first < 0 || rate.first > INT64_MAX / 2 || rate.second < 0;
      };
      if (seen.ends.empty() || seen.health == Health::slow ||
          std::ranges::any_of(seen.rates, is_absurd))
        throw Error("a run of {} is damaged", printable(seen.test));
    }
  });
  return record;
}

ClusterDiagnosis load_diagnosis(const std::string& path) {
  ClusterDiagnosis value;
  read_document(path, diagnosis_format, [&](const Json& json) {
    NLOHMANN_JSON_EXPAND(
        NLOHMANN_JSON_PASTE(RANKSWEEP_READ_FIELD, exclude, findings, hosts, levels, notes))
    for (const std::string& host : value.exclude) {
      const auto names_it = [&](const Finding& own) {
        return std::ranges::count(own.hosts, host) > 0;
      };
      if (std::ranges::none_of(value.findings, names_it))
        throw Error("it excludes {}, which no finding names", host);
    }
  });
  if (!value.findings.empty()) value.has_judged_any = true;
  return value;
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
        printable(shell_quoted({"scontrol", "update", "nodename=" + host, "state=drain", reason})));
  }
  return commands;
}

void write_diagnosis_text(std::ostream& out, const ClusterDiagnosis& diagnosis) {
  out << wrapped(diagnosis_headline(diagnosis));
  if (!diagnosis.findings.empty()) out << '\n';
  for (const Finding& finding : diagnosis.findings) out << wrapped(finding.message);
  if (!diagnosis.exclude.empty()) {
    // Never wrapped, so that they can be pasted.
    out << "\nLeave out\n  "
        << printable(shell_quoted({"--exclude=" + format_hosts(diagnosis.exclude)}))
        << "\nor drain (not done)\n";
    for (const std::string& command : drain_commands(diagnosis)) out << "  " << command << '\n';
  }
  std::vector<std::string> evidence;
  for (const Finding& finding : diagnosis.findings)
    std::ranges::copy(finding.evidence, std::back_inserter(evidence));
  for (const auto& [title, lines] :
       {std::pair("Evidence", &std::as_const(evidence)),
        std::pair("Healthy levels", &diagnosis.levels), std::pair("Limits", &diagnosis.notes)}) {
    if (!lines->empty()) out << '\n' << title << '\n' << wrapped(join(*lines, "\n"), 2);
  }
}

}  // namespace ranksweep
