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
  if (found.pairs.empty() && left > 1) {
    found.notes.emplace_back(
        "No pair of hosts was tested by itself, so a bad link would go unseen.");
  } else if (const std::size_t all = left * (left - 1) / 2; measured < all) {
    found.notes.push_back(
        fmt::format("{} of the {} pairs of {}hosts were not measured on their own, so a bad link "
                    "among those would go unseen.",
                    all - measured, all, left == survey.hosts.size() ? "" : "the other "));
  }
  std::map<std::string, bool> is_checked;
  for (const GradedRun& run : survey.runs) {
    for (const Endpoint& end : run.seen->ends) is_checked[end.host] |= !run.seen->is_unchecked;
  }
  HostNameList unchecked;
  for (const auto& [host, has_check] : is_checked) {
    if (!has_check) unchecked.push_back(host);
  }
  if (!unchecked.empty()) {
    found.notes.push_back(
        fmt::format("No run of {} checked its results, so wrong results would go unseen.",
                    brief_hosts(unchecked)));
  }
  if (criteria.min_bandwidths.by_size.empty() && !criteria.baseline) {
    found.notes.emplace_back(
        "Hosts are compared with each other, so a cluster that is slow everywhere may pass. "
        "--min-busbw and --baseline guard against that.");
  }
}

/// A setting such as NVLS makes hosts somewhat faster, so a fast minority may be what differs.
void spare_slow_majority(ClusterDiagnosis& found) {
  constexpr double mild_ratio = 0.6;
  const auto is_mild = [](const Finding& finding) {
    return finding.kind == Cause::host && finding.state == Health::slow &&
           finding.ratio > mild_ratio;
  };
  const auto count = std::size_t(std::ranges::count_if(found.findings, is_mild));
  if (count < 2 || 2 * count <= found.hosts.size()) return;
  for (Finding& finding : found.findings) finding.is_confirmed &= !is_mild(finding);
  found.notes.emplace_back(
      "Most hosts are somewhat slower than the rest, and are not drained for that. Check what sets "
      "the fast hosts apart, such as a setting of NCCL.");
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

  spare_slow_majority(found);
  found.exclude = hosts_to_exclude(found.findings, found.hosts.size());
  if (found.hosts.size() > 10 && 10 * found.exclude.size() > 9 * found.hosts.size()) {
    found.exclude.clear();
    found.notes.emplace_back(
        "No host is left out, since over 90% would be. Check what sets the good hosts apart.");
  }
  judge_hosts(evidence, criteria, has_used_minimum, found);
  if (criteria.baseline) compare_with_baseline(found, criteria);
  return found;
}

}  // namespace ranksweep
