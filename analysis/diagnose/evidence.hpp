#pragma once

#include <algorithm>
#include <set>

#include "analysis/diagnose/survey.hpp"

// Weighs candidate causes against the runs. A candidate is the set of runs that it would spoil.
namespace ranksweep {

/// What some runs say about one kind of trouble: slowness, crashes or wrong results.
struct Weight {
  /// Those that show the trouble. Slowness is judged on all runs together, so it counts them all.
  Indices bad;
  /// How many runs did well, by more than noise explains.
  std::size_t contradictions = 0;
  /// Of slowness: the typical `log_ratio`, and its standard error.
  double log_ratio = 0;
  double error = 0;

  /// Whether the trouble is there, and nothing contradicts it.
  bool is_consistent() const { return !bad.empty() && contradictions == 0; }
  /// Whether it is there again and again, with few exceptions.
  bool is_usual() const { return bad.size() >= 3 && bad.size() >= 3 * contradictions; }
};

/// Keeps the findings so far, and the runs that none of them explains.
class Evidence {
 public:
  explicit Evidence(const Survey& of_runs);

  const Survey& survey;
  std::vector<Finding> findings;
  /// The kind of trouble that the functions below are about.
  Health state = Health::slow;

  const GradedRun& run(std::size_t index) const { return survey.runs[index]; }
  const Indices& runs_of_host(std::size_t host) const { return by_host_[host]; }
  const std::vector<Indices>& runs_by_place() const { return by_place_; }
  bool is_explained(std::size_t index) const { return is_explained_[index]; }
  /// Whether the run shows the trouble by itself, and no finding explains it yet.
  bool is_bad(std::size_t index) const {
    return run(index).health == state && !is_explained(index);
  }
  /// Whether the run speaks for or against a cause of the trouble.
  bool counts(std::size_t index) const;
  /// All runs that count.
  Indices counting_runs() const;

  /// Runs of one family show the same faults. Slowness may show in one test alone, but what crashes
  /// one test between hosts is taken to crash them all.
  std::size_t family(std::size_t index) const;
  /// Whether the host has passed some run of that run's family.
  bool has_passed(std::size_t host, std::size_t like_run) const;

  Weight weigh(const Indices& runs) const;

  /// Whether the runs `without` a cause do well, and clearly better than those with it.
  bool stands_out(const Weight& with, const Indices& without) const;

  /// Adds a finding that explains these runs, and quotes the worst of them.
  Finding& explain(Finding finding, const Indices& runs);
  /// "is slow", "fails" or "gives wrong results"
  std::string predicate() const { return predicate_of(state); }
  static std::string predicate_of(Health health);

 private:
  std::size_t family(std::size_t index, Health trouble) const;
  Weight weigh_slowness(const Indices& runs) const;

  std::vector<Indices> by_host_;
  std::vector<Indices> by_place_;
  std::vector<bool> is_explained_;
  /// For each host: the kinds of trouble and the families in which it has passed.
  std::vector<std::set<std::pair<Health, std::size_t>>> passes_;
};

/// The chance of at least `hits` in `tries`, at `rate` each.
double chance_of_at_least(std::size_t hits, std::size_t tries, double rate);

/// The runs for which `keep` is true.
template <typename Keep>
Indices runs_where(const Indices& runs, Keep keep) {
  Indices kept;
  for (const std::size_t run : runs) {
    if (keep(run)) kept.push_back(run);
  }
  return kept;
}

inline bool has_device(const Endpoint& end, const std::string& device) {
  return std::ranges::find(end.devices, device) != end.devices.end();
}

using AddressesByFamily = std::map<std::size_t, std::set<std::string>>;
/// The PCI addresses that are in every bad run of a family, on any host, and not by chance.
AddressesByFamily addresses_in_all_bad_runs(const Evidence& evidence);
/// There is one finding for each address, however many hosts have it. `twins` always ran with it.
void add_device_finding(Evidence& evidence, const std::string& device, const Indices& hosts,
                        const Indices& runs, const std::vector<std::string>& twins);

/// The hosts that never ran with as many GPUs as their peers, and why that leaves them unjudged.
std::map<std::size_t, std::string> hosts_short_of_gpus(const Evidence& evidence);

/// Fills in `host_status` and `inconclusive`, once the findings and `exclude` are known.
void judge_hosts(const Evidence& evidence, const HealthCriteria& criteria, bool has_used_minimum,
                 ClusterDiagnosis& diagnosis);

// Each of these adds the findings of one kind of cause. diagnosis.cpp gives their order.

void blame_missing_gpus(Evidence& evidence);
void blame_sockets(Evidence& evidence);
/// Settings and versions under which nearly every run is bad.
void blame_settings(Evidence& evidence);
/// A PCI address that is bad on every host.
void blame_positions(Evidence& evidence);
/// Hosts and GPUs that no run speaks for.
void blame_hosts(Evidence& evidence);
void blame_islands(Evidence& evidence);
/// Hosts that do well in a few runs, and badly in most.
void blame_usually_bad_hosts(Evidence& evidence);
/// A PCI address without which no run is bad, although some with it do well.
void blame_common_positions(Evidence& evidence);
/// Links that are bad in repeated runs.
void blame_links(Evidence& evidence);
/// A job size or a test at which nearly every run is bad, or settings without which hardly any is.
void blame_circumstances(Evidence& evidence);
/// Hosts that are in more of the remaining bad runs than chance explains.
void blame_unstable_hosts(Evidence& evidence);
/// Reports every bad run that is left.
void report_the_rest(Evidence& evidence);

}  // namespace ranksweep
