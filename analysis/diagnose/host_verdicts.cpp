// Gives each host its state. A host is healthy only if it passed the tests that its peers passed.
#include <algorithm>

#include <fmt/format.h>

#include "analysis/diagnose/evidence.hpp"

namespace ranksweep {
namespace {

/// Places whose runs of one test read slow, or are too noisy to show that they are not.
std::vector<Indices> inconclusive_places(const Evidence& evidence) {
  std::vector<Indices> places;
  const double limit = evidence.survey.slow_limit;
  for (const Indices& place : evidence.runs_by_place()) {
    std::map<std::size_t, Indices> by_test;
    for (const std::size_t index : place) by_test[evidence.run(index).test].push_back(index);
    const auto is_unclear = [&](const auto& entry) {
      const Weight weight = evidence.weigh(entry.second);
      return weight.log_ratio < limit || weight.error > -2 * limit;
    };
    if (std::ranges::any_of(by_test, is_unclear)) places.push_back(evidence.run(place[0]).hosts);
  }
  return places;
}

std::vector<HostMeasurement> measurements_of(const Evidence& evidence, std::size_t host) {
  std::map<std::string_view, std::vector<const GradedRun*>> by_test;
  for (const std::size_t index : evidence.runs_of_host(host))
    by_test[evidence.run(index).seen->test].push_back(&evidence.run(index));
  std::vector<HostMeasurement> measurements;
  for (const auto& [test, runs] : by_test) {
    HostMeasurement measurement{
        .test = std::string(test), .runs = runs.size(), .unit = runs[0]->seen->unit};
    measurement.is_repeatable = runs[0]->seen->is_repeatable;
    std::map<std::int64_t, std::vector<double>> rates;
    std::vector<double> ratios;
    for (const GradedRun* run : runs) {
      measurement.failed_runs += run->health > Health::slow ? 1 : 0;
      if (run->log_ratio) ratios.push_back(std::exp(*run->log_ratio));
      if (run->health <= Health::slow && !run->seen->rates.empty())
        rates[run->seen->rates.rbegin()->first].push_back(run->seen->rates.rbegin()->second);
    }
    if (!rates.empty()) {
      measurement.bytes = rates.rbegin()->first;
      measurement.rate = median(rates.rbegin()->second);
    }
    if (!ratios.empty()) {
      measurement.ratio = median(ratios);
      measurement.lowest_ratio = std::ranges::min(ratios);
    }
    measurements.push_back(std::move(measurement));
  }
  return measurements;
}

bool has_run_with_others(const Evidence& evidence, std::size_t host) {
  return std::ranges::any_of(evidence.runs_of_host(host), [&](std::size_t index) {
    return evidence.run(index).hosts.size() > 1;
  });
}

/// Why no run shows that the host is healthy, if none does.
std::optional<std::string> why_unproven(const Evidence& evidence, std::size_t host,
                                        bool needs_network) {
  if (evidence.runs_of_host(host).empty()) return "There is no usable run.";
  const Indices runs = runs_where(evidence.runs_of_host(host), [&](std::size_t index) {
    return !needs_network || evidence.run(index).hosts.size() > 1;
  });
  if (runs.empty()) return "There is no run with another host, so the network was not tested.";
  const Indices good =
      runs_where(runs, [&](std::size_t index) { return evidence.run(index).health == Health::ok; });
  if (good.empty()) return "Every run was spoiled by a fault above. Repair it, and test again.";
  if (std::ranges::any_of(good, [&](std::size_t index) { return evidence.run(index).is_compared; }))
    return std::nullopt;
  return "No complete run has the same test, sizes and GPUs as a run on other hosts.";
}

/// A host must not pass on other runs if a test of most hosts, alone or in pairs, left it no log.
void require_usual_tests(const Evidence& evidence, std::vector<HostStatus>& hosts) {
  std::map<std::string_view, std::set<std::size_t>> by_model;
  std::map<std::pair<std::string_view, std::string_view>, std::set<std::size_t>> tested;
  for (const GradedRun& run : evidence.survey.runs) {
    by_model[run.seen->model].insert(run.hosts.begin(), run.hosts.end());
    if (run.hosts.size() <= 2 && run.is_compared)
      tested[{run.seen->model, run.seen->test}].insert(run.hosts.begin(), run.hosts.end());
  }
  for (const auto& [key, with_test] : tested) {
    const auto& [model, test] = key;
    if (4 * with_test.size() < 3 * by_model[model].size()) continue;
    for (const std::size_t host : by_model[model]) {
      if (!with_test.contains(host) && !hosts[host].reason)
        hosts[host].reason =
            fmt::format("There is no complete run of {}, as most hosts have.", test);
    }
  }
}

/// Hosts must not pass on a night on which all tests between hosts went missing, or because they
/// now report other hardware, and are compared only with each other.
void hold_to_own_past(const Evidence& evidence, const ClusterDiagnosis& baseline,
                      std::vector<HostStatus>& hosts) {
  for (const HostStatus& before : baseline.host_status) {
    const std::size_t host = evidence.survey.host_index(before.name);
    if (host == hosts.size() || hosts[host].name != before.name || hosts[host].reason) continue;
    HostStatus& status = hosts[host];
    for (const HostMeasurement& then : before.measurements) {
      const auto now = std::ranges::find(status.measurements, then.test, &HostMeasurement::test);
      if (now == status.measurements.end()) {
        if (then.is_repeatable && !has_run_with_others(evidence, host))
          status.reason = fmt::format("There is no run of {}, as in the baseline.", then.test);
      } else if (now->bytes == then.bytes && now->rate && 2 * *now->rate < then.rate) {
        status.reason =
            fmt::format("{} is at less than half of its rate in the baseline.", then.test);
      }
    }
  }
}

}  // namespace

void judge_hosts(const Evidence& evidence, const HealthCriteria& criteria, bool has_used_minimum,
                 ClusterDiagnosis& diagnosis) {
  const Survey& survey = evidence.survey;
  std::size_t on_network = 0;
  std::size_t with_runs = 0;
  for (std::size_t host = 0; host < survey.hosts.size(); ++host) {
    on_network += has_run_with_others(evidence, host) ? 1 : 0;
    with_runs += evidence.runs_of_host(host).empty() ? 0 : 1;
  }
  for (std::size_t host = 0; host < survey.hosts.size(); ++host) {
    HostStatus& status = diagnosis.host_status.emplace_back(HostStatus{survey.hosts[host]});
    status.measurements = measurements_of(evidence, host);
    // Where most hosts ran with others, a run alone does not make up for that.
    status.reason = why_unproven(evidence, host, 2 * on_network >= with_runs);
    // Whoever gives a minimum must not take a run that never met it for a pass.
    if (!status.reason && !criteria.min_bandwidths.by_size.empty() && !has_used_minimum)
      status.reason = "--min-busbw was not applied, since no collective ran at such a size.";
  }
  require_usual_tests(evidence, diagnosis.host_status);
  if (criteria.baseline) hold_to_own_past(evidence, *criteria.baseline, diagnosis.host_status);
  for (const auto& [host, reason] : hosts_short_of_gpus(evidence))
    diagnosis.host_status[host].reason = reason;
  for (std::size_t index = 0; index < survey.runs.size(); ++index) {
    const GradedRun& run = evidence.run(index);
    if (!run.doubtful_share || evidence.is_explained(index)) continue;
    const std::string reason = fmt::format(
        "{} reached only {:.0f}% of its rate on fewer hosts. The fabric may be faulty or "
        "oversubscribed; --min-busbw says which rate is enough.",
        run.seen->test, 100 * *run.doubtful_share);
    for (const std::size_t host : run.hosts) diagnosis.host_status[host].reason = reason;
  }
  for (const Indices& hosts : inconclusive_places(evidence)) {
    diagnosis.inconclusive.push_back(survey.names_of(hosts));
    for (const std::size_t host : hosts)
      diagnosis.host_status[host].reason =
          "Some runs may be slow, but noise hides it. Repeat the tests.";
  }
  for (HostStatus& status : diagnosis.host_status)
    status.state = status.reason ? HostState::not_judged : HostState::healthy;

  const auto mark = [&](const HostNameList& hosts, HostState state) {
    for (const std::string& name : hosts) {
      HostStatus& status = diagnosis.host_status[survey.host_index(name)];
      if (status.state != HostState::bad) status.state = state;
      status.reason.reset();
    }
  };
  mark(diagnosis.exclude, HostState::bad);
  for (const Finding& finding : diagnosis.findings) {
    mark(finding.hosts, HostState::suspect);
    mark(finding.suspects, HostState::suspect);
  }
}

}  // namespace ranksweep
