#include <algorithm>

#include "analysis/diagnose/diagnosis_output.hpp"
#include "analysis/text.hpp"
#include "core/errors.hpp"

namespace ranksweep {

RANKSWEEP_JSON_FIELDS(Endpoint, host, devices)
RANKSWEEP_JSON_FIELDS(Observation, test, ends, health, rates, conditions, is_directed, is_busbw,
                      unit, model, message, reported)
RANKSWEEP_JSON_FIELDS(LiveRecord, complete, settings, runs)
RANKSWEEP_JSON_FIELDS(HostMeasurement, test, runs, failed_runs, bytes, rate, unit, ratio,
                      lowest_ratio, is_repeatable)
RANKSWEEP_JSON_FIELDS(HostStatus, name, state, reason, measurements)
RANKSWEEP_JSON_FIELDS(ReferenceRates, test, conditions, rates)
RANKSWEEP_JSON_FIELDS(HostChanges, newly_bad, still_bad, recovered, no_longer_judged, findings_gone,
                      to_retest)

inline void from_json(const Json& json, Finding& value) {
  json.at("kind").get_to(value.kind);
  json.at("state").get_to(value.state);
  NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(RANKSWEEP_READ_FIELD, device, hosts, groups, settings,
                                           message, evidence, is_new))
}

namespace {

bool is_absurd_rate(const std::pair<const std::int64_t, double>& rate) {
  return rate.first < 0 || rate.first > INT64_MAX / 2 || rate.second < 0;
}

Json finding_json(const Finding& finding) {
  Json json{{"kind", finding.kind}, {"state", finding.state}};
  if (!finding.device.empty()) json["device"] = finding.device;
  json["hosts"] = finding.hosts;
  if (!finding.groups.empty()) json["groups"] = finding.groups;
  if (!finding.settings.empty()) json["settings"] = finding.settings;
  write_field(json, "is_new", finding.is_new);
  json["message"] = finding.message;
  json["evidence"] = finding.evidence;
  return json;
}

}  // namespace

std::vector<Observation> LiveRecord::observations() const {
  std::vector<Observation> all;
  for (const auto& [key, seen] : runs) std::ranges::copy(seen, std::back_inserter(all));
  for (Observation& seen : all) {
    seen.is_live = true;
    // The others only say how the job of a group ended.
    seen.is_repeatable = !seen.rates.empty();
  }
  return all;
}

void write_diagnosis_json(std::ostream& out, const ClusterDiagnosis& diagnosis,
                          const LiveRecord* record) {
  Json findings = Json::array();
  for (const Finding& finding : diagnosis.findings) findings.push_back(finding_json(finding));
  Json json = object_with_room(12);
  json["exclude"] = diagnosis.exclude;
  json["findings"] = std::move(findings);
  json["hosts"] = diagnosis.hosts;
  json["host_status"] = diagnosis.host_status;
  json["scheduler"] = diagnosis.scheduler;
  write_field(json, "changes", diagnosis.changes);
  json["reference_rates"] = diagnosis.reference_rates;
  json["levels"] = diagnosis.levels;
  json["notes"] = diagnosis.notes;
  if (record != nullptr) json.update(Json(*record));
  write_json_file(out, FileFormat::diagnosis, json);
}

LiveRecord live_record_from(const JsonFile& file) {
  LiveRecord record;
  file.read_as(FileFormat::diagnosis, [&](const Json& json) {
    if (!json.contains("runs"))
      throw Error(
          "it is a diagnosis from files, and holds no measurement; `ranksweep report` shows it");
    record = json.get<LiveRecord>();
    for (const Observation& seen : record.observations()) {
      if (seen.ends.empty() || seen.health == Health::slow || seen.health == Health::unstable ||
          std::ranges::any_of(seen.rates, is_absurd_rate))
        throw Error("a run of {} is damaged", printable(seen.test));
    }
  });
  return record;
}

LiveRecord load_live_record(const std::string& path) {
  return live_record_from(load_json_file(path));
}

ClusterDiagnosis diagnosis_from(const JsonFile& file) {
  ClusterDiagnosis value;
  file.read_as(FileFormat::diagnosis, [&](const Json& json) {
    NLOHMANN_JSON_EXPAND(NLOHMANN_JSON_PASTE(RANKSWEEP_READ_FIELD, exclude, findings, hosts,
                                             host_status, scheduler, changes, reference_rates,
                                             levels, notes))
    for (const ReferenceRates& reference : value.reference_rates) {
      if (std::ranges::any_of(reference.rates, is_absurd_rate))
        throw Error("the reference rates of {} are damaged", printable(reference.test));
    }
    for (const std::string& host : value.exclude) {
      const auto names_it = [&](const Finding& finding) {
        return std::ranges::count(finding.hosts, host) > 0;
      };
      if (std::ranges::none_of(value.findings, names_it))
        throw Error("it excludes {}, which no finding names", host);
    }
  });
  return value;
}

}  // namespace ranksweep
