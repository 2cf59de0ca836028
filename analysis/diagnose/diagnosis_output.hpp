#pragma once

#include "analysis/diagnose/diagnosis.hpp"
#include "analysis/report/document.hpp"
#include "core/results_file.hpp"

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
/// Both throw unless a live diagnosis wrote the file.
LiveRecord live_record_from(const JsonFile& file);
LiveRecord load_live_record(const std::string& path);
/// Reads the findings as they were written. The file does not have the pairs.
ClusterDiagnosis diagnosis_from(const JsonFile& file);

/// `brief` sums up long lists of findings and of hosts.
enum class Detail { brief, full };

/// Builds the report of `diagnose`.
Document diagnosis_document(const ClusterDiagnosis& diagnosis, Medium medium,
                            Detail detail = Detail::full);
/// Writes the hosts' states and measurements for the text collector of Prometheus's node exporter.
std::string diagnosis_metrics(const ClusterDiagnosis& diagnosis);

/// Draws a <figure> with a cell for each pair of hosts, or for each block of pairs.
std::string draw_pair_matrix(const ClusterDiagnosis& diagnosis);
/// Draws a <figure> with a square for each host.
std::string draw_host_states(const ClusterDiagnosis& diagnosis);

}  // namespace ranksweep
