#pragma once

#include "analysis/diagnose/diagnosis.hpp"

namespace ranksweep {

/// What a live diagnosis has measured, so that it can go on or be judged again.
struct LiveRecord {
  bool complete = false;
  TextByName settings;
  /// By round and group.
  std::map<std::string, std::vector<Observation>> runs;

  std::vector<Observation> observations() const;
};

/// `record` is null for a diagnosis from files.
void write_diagnosis_json(std::ostream& out, const ClusterDiagnosis& diagnosis,
                          const LiveRecord* record);
bool is_diagnosis_file(const std::string& path);
LiveRecord load_live_record(const std::string& path);
/// As it was written, and so without its pairs.
ClusterDiagnosis load_diagnosis(const std::string& path);

/// "2 faults among 17 hosts: ..."
std::string diagnosis_headline(const ClusterDiagnosis& diagnosis);
/// For a shell. They are only ever printed.
std::vector<std::string> drain_commands(const ClusterDiagnosis& diagnosis);
void write_diagnosis_text(std::ostream& out, const ClusterDiagnosis& diagnosis);
void write_diagnosis_html(std::ostream& out, const ClusterDiagnosis& diagnosis);

}  // namespace ranksweep
