#pragma once

#include <iosfwd>
#include <span>

#include "analysis/diagnose/observation.hpp"
#include "core/min_bandwidths.hpp"

// What is wrong with a cluster: the simplest causes that explain the observations.
namespace ranksweep {

enum class Cause { host, device, link, islands, cluster, unexplained };

template <>
struct Names<Cause> {
  static constexpr auto what = "kind";
  static constexpr auto all =
      name_list("host", "device", "link", "islands", "cluster", "unexplained");
};

/// Sorted.
using HostNameList = std::vector<std::string>;

struct Finding {
  Cause kind;
  Health state;
  HostNameList hosts = {};
  /// The PCI address of a GPU.
  std::string device = {};
  /// Of islands, the largest first.
  std::vector<HostNameList> groups = {};
  std::string message = {};
  /// The worst of the tests that it explains.
  std::vector<std::string> evidence = {};
  /// The hosts that those ran on.
  std::vector<HostNameList> evidence_hosts = {};
};

/// The worst that two hosts have shown together. They go by their places among the hosts.
struct PairHealth {
  std::size_t first;
  std::size_t second;
  Health health;
  /// Of the healthy level.
  std::optional<double> share;
};

struct ClusterDiagnosis {
  HostNameList hosts;
  std::vector<Finding> findings;
  HostNameList exclude;
  std::vector<PairHealth> pairs;
  /// What a healthy run of each test reaches, and what has been published for it.
  std::vector<std::string> levels;
  /// What was not covered, or could not be judged.
  std::vector<std::string> notes;
  /// Absent where a file does not say.
  std::optional<bool> has_judged_any = {};
};

struct HealthCriteria {
  /// So far below the healthy level is slow.
  double threshold = 0.15;
  MinBandwidths min_bandwidths = {};
};

ClusterDiagnosis diagnose_cluster(std::span<const Observation> observations,
                                  const HealthCriteria& criteria);

/// The fewest hosts without which no fault of a host, a GPU or a link is left.
HostNameList hosts_to_exclude(const std::vector<Finding>& findings, std::size_t host_count);
/// What others have published for such a test, with its source. Empty for unknown hardware.
std::vector<std::string> published_figures(const Observation& like);

}  // namespace ranksweep
