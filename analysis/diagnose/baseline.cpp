// Tells what has changed since an earlier diagnosis.
#include <algorithm>
#include <set>

#include "analysis/diagnose/diagnosis.hpp"

namespace ranksweep {
namespace {

bool is_same_finding(const Finding& before, const Finding& now) {
  // A file of release 0.2 names the test of a finding about the cluster only in its message.
  const bool has_same_subject =
      before.settings == now.settings ||
      (before.settings.empty() && now.settings.size() == 1 &&
       before.message.starts_with(replace_all(now.settings[0], "test=", "") + " "));
  // The hosts of a job size are whichever ran it.
  return before.kind == now.kind && before.state == now.state && before.device == now.device &&
         before.groups == now.groups && has_same_subject &&
         (before.hosts == now.hosts || now.kind == Cause::scale);
}

std::map<std::string, HostState> states_in(const ClusterDiagnosis& diagnosis) {
  std::map<std::string, HostState> states;
  for (const HostStatus& status : diagnosis.host_status) states[status.name] = status.state;
  if (!states.empty()) return states;
  for (const std::string& host : diagnosis.hosts) states[host] = HostState::healthy;
  for (const Finding& finding : diagnosis.findings) {
    for (const std::string& host : finding.hosts) states[host] = HostState::suspect;
  }
  return states;
}

bool counts_as_bad(HostState state) {
  return state == HostState::bad || state == HostState::suspect;
}

/// The hosts that were bad when they were last judged, and the tests in which they were.
auto bad_tests_in(const ClusterDiagnosis& baseline, double threshold) {
  auto by_host = baseline.changes.value_or(HostChanges{}).to_retest;
  for (const auto& [host, state] : states_in(baseline)) {
    if (counts_as_bad(state)) by_host.try_emplace(host);
  }
  std::set<std::string> settings;
  for (const Finding& finding : baseline.findings)
    settings.insert(finding.settings.begin(), finding.settings.end());
  for (const HostStatus& host : baseline.host_status) {
    if (!counts_as_bad(host.state)) continue;
    for (const HostMeasurement& ran : host.measurements) {
      if (!ran.is_repeatable) continue;
      if (ran.failed_runs > 0 || ran.lowest_ratio.value_or(1) < 1 - threshold ||
          settings.contains("test=" + ran.test))
        by_host[host.name].push_back(ran.test);
    }
  }
  return by_host;
}

}  // namespace

void compare_with_baseline(ClusterDiagnosis& diagnosis, const HealthCriteria& criteria) {
  const ClusterDiagnosis& baseline = *criteria.baseline;
  HostChanges& changes = diagnosis.changes.emplace();
  changes.to_retest = bad_tests_in(baseline, criteria.threshold);
  for (HostStatus& host : diagnosis.host_status) {
    const auto due = changes.to_retest.find(host.name);
    if (due == changes.to_retest.end() || host.state != HostState::healthy) continue;
    for (const std::string& test : due->second) {
      const auto ran = std::ranges::find(host.measurements, test, &HostMeasurement::test);
      if (ran != host.measurements.end() && ran->rate) continue;
      host.state = HostState::not_judged;
      host.reason = "An earlier run of " + test + " was bad, and none has passed since.";
    }
  }
  std::map<std::string, std::pair<HostState, HostState>> hosts;
  constexpr std::pair unknown(HostState::not_judged, HostState::not_judged);
  for (const auto& [host, state] : states_in(baseline))
    hosts.try_emplace(host, unknown).first->second.first = state;
  for (const auto& [host, state] : states_in(diagnosis))
    hosts.try_emplace(host, unknown).first->second.second = state;
  for (const auto& [host, states] : hosts) {
    const auto [before, now] = states;
    const bool was_bad = changes.to_retest.contains(host);
    if (now != HostState::not_judged) changes.to_retest.erase(host);
    if (counts_as_bad(now)) {
      (was_bad ? changes.still_bad : changes.newly_bad).push_back(host);
    } else if (now == HostState::healthy && was_bad) {
      changes.recovered.push_back(host);
    } else if (now == HostState::not_judged && before != HostState::not_judged) {
      changes.no_longer_judged.push_back(host);
    }
  }

  std::set<const Finding*> found_again;
  for (Finding& finding : diagnosis.findings) {
    finding.is_new = true;
    for (const Finding& before : baseline.findings) {
      if (!is_same_finding(before, finding)) continue;
      finding.is_new = false;
      found_again.insert(&before);
    }
  }
  for (const Finding& before : baseline.findings) {
    if (before.hosts.empty() && !found_again.contains(&before))
      changes.findings_gone.push_back(before.message);
  }
}

}  // namespace ranksweep
