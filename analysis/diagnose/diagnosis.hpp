#pragma once

#include <span>

#include "analysis/diagnose/observation.hpp"
#include "core/min_bandwidths.hpp"

// What is wrong with a cluster: the simplest causes that explain the observations.
namespace ranksweep {

enum class Cause { host, missing_gpu, device, link, islands, scale, setting, cluster, unexplained };
enum class HostState { healthy, bad, suspect, not_judged };
enum class Scheduler { slurm, kubernetes };

template <>
struct Names<Cause> {
  static constexpr auto what = "kind";
  static constexpr auto all = name_list("host", "missing_gpu", "device", "link", "islands", "scale",
                                        "setting", "cluster", "unexplained");
};

template <>
struct Names<HostState> {
  static constexpr auto what = "state of a host";
  static constexpr auto all = name_list("healthy", "bad", "suspect", "not_judged");
};

template <>
struct Names<Scheduler> {
  static constexpr auto what = "scheduler";
  static constexpr auto all = name_list("slurm", "kubernetes");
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
  /// What the bad runs have in common, such as "NCCL_CROSS_NIC=0" or "network=Socket".
  std::vector<std::string> settings = {};
  std::string message = {};
  /// The worst of the runs that it explains.
  std::vector<std::string> evidence = {};
  /// Whether the baseline lacks it. Absent without a baseline.
  std::optional<bool> is_new = {};

  // The file does not have the rest.
  /// The hosts that the evidence ran on.
  std::vector<HostNameList> evidence_hosts = {};
  /// Hosts that it does not name, but that cannot be called healthy while it stands.
  HostNameList suspects = {};
  /// Whether the evidence is enough to take a host out of service.
  bool is_confirmed = false;
  /// Of a slow host: its share of the healthy rate.
  double ratio = 0;
};

/// The runs of one test that a host took part in.
struct HostMeasurement {
  std::string test;
  std::size_t runs = 0;
  std::size_t failed_runs = 0;
  /// The largest size, and the median rate at it.
  std::optional<std::int64_t> bytes = {};
  std::optional<double> rate = {};
  std::string unit = {};
  /// The median and the lowest ratio of a run to the healthy level.
  std::optional<double> ratio = {};
  std::optional<double> lowest_ratio = {};
  /// As in `Observation`.
  bool is_repeatable = true;
};

struct HostStatus {
  std::string name;
  HostState state = HostState::not_judged;
  /// Why it was not judged.
  std::optional<std::string> reason = {};
  std::vector<HostMeasurement> measurements = {};
};

/// The rates by size against which a later diagnosis tells whether a whole cluster has slowed down.
struct ReferenceRates {
  std::string test;
  std::string conditions;
  std::map<std::int64_t, double> rates;
};

/// How the hosts have changed since the baseline. A suspect counts as bad here.
struct HostChanges {
  HostNameList newly_bad;
  HostNameList still_bad;
  HostNameList recovered;
  /// They were bad or judged healthy, and now have no verdict.
  HostNameList no_longer_judged;
  /// The messages of the baseline's findings about no single host that are not found again.
  std::vector<std::string> findings_gone;
  /// The hosts that were bad and have not been judged since, with the tests that they must pass.
  std::map<std::string, std::vector<std::string>> to_retest;
};

/// The worst that two hosts have shown together. They go by their places among the hosts.
struct PairHealth {
  std::size_t first;
  std::size_t second;
  Health health;
  /// To the healthy level.
  std::optional<double> ratio;
};

struct ClusterDiagnosis {
  HostNameList hosts;
  /// In the order of `hosts`. A file of release 0.2 has none.
  std::vector<HostStatus> host_status;
  std::vector<Finding> findings;
  HostNameList exclude;
  Scheduler scheduler = Scheduler::slurm;
  std::optional<HostChanges> changes;
  /// What a healthy run of each test reaches, and what has been published for it.
  std::vector<std::string> levels;
  std::vector<ReferenceRates> reference_rates;
  /// What was not covered, or could not be judged.
  std::vector<std::string> notes;

  // The file does not have the rest.
  std::vector<PairHealth> pairs;
  /// Groups of hosts that read slow, but no more so than noise could explain.
  std::vector<HostNameList> inconclusive;

  HostNameList hosts_in(HostState state) const;
  /// 1 with any finding, else 2 unless every host is healthy.
  int exit_status() const;
};

struct HealthCriteria {
  /// So far below the healthy level is slow.
  double threshold = 0.15;
  MinBandwidths min_bandwidths = {};
  /// Hosts that need a verdict even if no run names them.
  std::vector<std::string> expected_hosts = {};
  std::optional<ClusterDiagnosis> baseline = {};
};

/// The order of the observations does not matter.
ClusterDiagnosis diagnose_cluster(std::span<const Observation> observations,
                                  const HealthCriteria& criteria);

/// The fewest hosts without which no confirmed fault of a host, a GPU or a link is left.
HostNameList hosts_to_exclude(const std::vector<Finding>& findings, std::size_t host_count);
/// Fills in `changes`, and which findings are new. A host that was bad is not judged until it has
/// run the tests again in which it was bad.
void compare_with_baseline(ClusterDiagnosis& diagnosis, const HealthCriteria& criteria);
/// "node[01-03,07]", or for a long list its start and "and 900 more".
std::string brief_hosts(const HostNameList& hosts);

/// Ends a line of `levels` for a test that ran in one place alone.
constexpr std::string_view not_compared = ", with nothing like it to compare";

}  // namespace ranksweep
