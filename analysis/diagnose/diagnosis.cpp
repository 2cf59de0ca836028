#include "analysis/diagnose/diagnosis.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "analysis/diagnose/evidence.hpp"
#include "core/errors.hpp"

namespace ranksweep {
namespace {

void find_causes(Evidence& evidence, std::initializer_list<void (*)(Evidence&)> kinds) {
  for (const auto blame : kinds) {
    for (const Health state : {Health::wrong, Health::dead, Health::slow}) {
      evidence.state = state;
      if (state == Health::slow || blame == blame_missing_gpus ||
          std::ranges::count(evidence.survey.runs, state, &GradedRun::health) > 0)
        blame(evidence);
    }
  }
}

/// The order is from the cause that needs the fewest assumptions to the one that needs the most. A
/// setting comes before a host, since to drain a good host costs more than to try another setting.
void find_wide_causes(Evidence& evidence) {
  find_causes(evidence, {blame_missing_gpus, blame_sockets, blame_settings, blame_positions,
                         blame_hosts, blame_islands, blame_usually_bad_hosts});
}

/// Where noise blurs slow runs into healthy ones, it hides the milder faults. The level is then
/// taken again without the runs of the faults found, until no more are.
Survey settled_survey(std::span<const Observation> observations, const HealthCriteria& criteria) {
  constexpr int most_passes = 4;
  std::vector<bool> is_spoiled(observations.size());
  for (int pass = 1;; ++pass) {
    Survey survey = survey_runs(observations, criteria, is_spoiled);
    const auto is_blurred = [&](const GradedRun& run) {
      return 3 * run.noise > -survey.slow_limit;
    };
    if (pass == most_passes || std::ranges::none_of(survey.runs, is_blurred)) return survey;
    Evidence evidence(survey);
    find_wide_causes(evidence);
    bool has_grown = false;
    for (std::size_t index = 0; index < is_spoiled.size(); ++index) {
      if (is_spoiled[index] || !evidence.is_explained(index) || !survey.runs[index].log_ratio)
        continue;
      is_spoiled[index] = has_grown = true;
    }
    if (!has_grown) return survey;
  }
}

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

/// `why_none_is_healthy` is empty if a host that passes is healthy.
void judge_hosts(const Evidence& evidence, const std::string& why_none_is_healthy,
                 ClusterDiagnosis& diagnosis) {
  const Survey& survey = evidence.survey;
  const auto uses_network = [&](std::size_t index) { return evidence.run(index).hosts.size() > 1; };
  std::size_t on_network = 0;
  std::size_t with_runs = 0;
  for (std::size_t host = 0; host < survey.hosts.size(); ++host) {
    on_network += std::ranges::any_of(evidence.runs_of_host(host), uses_network) ? 1 : 0;
    with_runs += evidence.runs_of_host(host).empty() ? 0 : 1;
  }
  for (std::size_t host = 0; host < survey.hosts.size(); ++host) {
    // Where most hosts ran with others, a run alone does not make up for that.
    const Indices runs = runs_where(evidence.runs_of_host(host), [&](std::size_t index) {
      return 2 * on_network < with_runs || uses_network(index);
    });
    const bool has_passed = std::ranges::any_of(runs, [&](std::size_t index) {
      return evidence.run(index).is_compared && evidence.run(index).health == Health::ok;
    });
    const bool has_only_bad_runs = std::ranges::none_of(
        runs, [&](std::size_t index) { return evidence.run(index).health == Health::ok; });
    HostStatus& status = diagnosis.host_status.emplace_back(HostStatus{survey.hosts[host]});
    status.measurements = measurements_of(evidence, host);
    if (runs.empty()) {
      status.reason = evidence.runs_of_host(host).empty()
                          ? "No usable run names them."
                          : "They ran only alone, so their network was not tested.";
    } else if (!has_passed) {
      status.reason = has_only_bad_runs
                          ? "A fault that lies elsewhere spoiled the runs that could judge them."
                          : "Their runs cannot be compared with like runs on other hosts.";
    } else if (!why_none_is_healthy.empty()) {
      status.reason = why_none_is_healthy;
    }
  }
  for (const auto& [host, reason] : hosts_short_of_gpus(evidence))
    diagnosis.host_status[host].reason = reason;
  for (std::size_t index = 0; index < survey.runs.size(); ++index) {
    const GradedRun& run = evidence.run(index);
    if (!run.doubtful_share || evidence.is_explained(index)) continue;
    const std::string reason = fmt::format(
        "Their {} reached only {:.0f}% of its rate on fewer hosts. The fabric may be faulty or "
        "oversubscribed; --min-busbw says which rate is enough.",
        run.seen->test, 100 * *run.doubtful_share);
    for (const std::size_t host : run.hosts) diagnosis.host_status[host].reason = reason;
  }
  for (const Indices& hosts : inconclusive_places(evidence)) {
    diagnosis.inconclusive.push_back(survey.names_of(hosts));
    for (const std::size_t host : hosts)
      diagnosis.host_status[host].reason =
          "Some of their runs may be slow, but noise hides it. Repeat the tests.";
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

std::vector<PairHealth> pair_healths(const Evidence& evidence) {
  std::vector<PairHealth> pairs;
  for (const Indices& place : evidence.runs_by_place()) {
    const Indices& hosts = evidence.run(place[0]).hosts;
    if (hosts.size() != 2) continue;
    PairHealth& pair = pairs.emplace_back(PairHealth{hosts[0], hosts[1], Health::ok});
    std::size_t failed = 0;
    for (const std::size_t index : place) {
      const GradedRun& run = evidence.run(index);
      pair.health = std::max(pair.health, run.health);
      failed += run.health > Health::slow ? 1 : 0;
      if (run.log_ratio)
        pair.ratio = std::min(std::exp(*run.log_ratio), pair.ratio.value_or(HUGE_VAL));
    }
    if (failed > 0 && 4 * failed < 3 * place.size()) pair.health = Health::unstable;
  }
  return pairs;
}

void note_coverage(const Survey& survey, const HealthCriteria& criteria, ClusterDiagnosis& found) {
  std::vector<bool> is_left(survey.hosts.size(), true);
  for (const Finding& finding : found.findings) {
    if (finding.kind == Cause::host && finding.is_confirmed)
      is_left[survey.host_index(finding.hosts.front())] = false;
  }
  const auto measured = std::size_t(std::ranges::count_if(found.pairs, [&](const PairHealth& pair) {
    return is_left[pair.first] && is_left[pair.second];
  }));
  const auto left = std::size_t(std::count(is_left.begin(), is_left.end(), true));
  if (const std::size_t all = left * (left - 1) / 2; measured < all) {
    found.notes.push_back(
        fmt::format("{} of the {} pairs of {}hosts were not measured on their own, so a bad link "
                    "among those would go unseen.",
                    all - measured, all, left == survey.hosts.size() ? "" : "the other "));
  }
  if (criteria.min_bandwidths.by_size.empty() && !criteria.baseline) {
    found.notes.emplace_back(
        "Hosts are held against each other, so a cluster that is slow everywhere may pass. "
        "--min-busbw and --baseline guard against that.");
  }
}

}  // namespace

HostNameList ClusterDiagnosis::hosts_in(HostState state) const {
  HostNameList names;
  for (const HostStatus& status : host_status) {
    if (status.state == state) names.push_back(status.name);
  }
  return names;
}

int ClusterDiagnosis::exit_status() const {
  if (!findings.empty()) return exit_status::bad_result;
  return !hosts.empty() && hosts_in(HostState::healthy).size() == hosts.size()
             ? exit_status::ok
             : exit_status::refused;
}

std::string brief_hosts(const HostNameList& hosts) {
  constexpr std::size_t longest = 80;
  std::size_t count = hosts.size();
  std::string text = format_hosts(hosts);
  while (text.size() > longest && count > 1) {
    count = count * 3 / 4;
    text = format_hosts({hosts.begin(), hosts.begin() + std::ptrdiff_t(count)});
  }
  return count == hosts.size() ? text : fmt::format("{} and {} more", text, hosts.size() - count);
}

ClusterDiagnosis diagnose_cluster(std::span<const Observation> observations,
                                  const HealthCriteria& criteria) {
  Survey survey = settled_survey(observations, criteria);
  ClusterDiagnosis found;
  found.hosts = survey.hosts;
  found.levels = describe_levels(survey);
  const bool has_used_minimum = hold_to_expectations(survey, criteria, found);
  Evidence evidence(survey);
  find_wide_causes(evidence);
  find_causes(evidence, {blame_common_positions, blame_links, blame_circumstances,
                         blame_unstable_hosts, report_the_rest});
  std::ranges::move(evidence.findings, std::back_inserter(found.findings));
  std::ranges::stable_sort(found.findings, [](const Finding& a, const Finding& b) {
    return std::tie(b.state, a.kind, a.hosts) < std::tie(a.state, b.kind, b.hosts);
  });
  found.pairs = pair_healths(evidence);
  note_coverage(survey, criteria, found);

  found.exclude = hosts_to_exclude(found.findings, found.hosts.size());
  if (found.hosts.size() > 10 && 10 * found.exclude.size() > 9 * found.hosts.size()) {
    found.exclude.clear();
    found.notes.emplace_back(
        "No host is left out, since over 90% would be. Check what sets the good hosts apart.");
  }
  // Whoever gives a minimum must not take a run that never met it for a pass.
  const bool is_minimum_unused = !criteria.min_bandwidths.by_size.empty() && !has_used_minimum;
  judge_hosts(
      evidence,
      is_minimum_unused ? "--min-busbw held for no test: no collective has such a size." : "",
      found);
  if (criteria.baseline) compare_with_baseline(found, criteria);
  return found;
}

}  // namespace ranksweep
