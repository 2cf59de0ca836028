#include "analysis/diagnose/diagnosis.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "analysis/diagnose/test_groups.hpp"

namespace ranksweep {
namespace {

/// Each host's partners over bad links.
using BadLinks = std::map<std::string, std::set<std::string>>;

BadLinks without_hosts(BadLinks links, const std::set<std::string>& hosts) {
  for (const std::string& host : hosts) {
    const auto gone = links.extract(host);
    if (gone.empty()) continue;
    for (const std::string& partner : gone.mapped()) links.at(partner).erase(host);
  }
  std::erase_if(links, [](const auto& entry) { return entry.second.empty(); });
  return links;
}

/// A vertex cover. It is the smallest unless `branches` run out, and the rest is then greedy.
std::set<std::string> smallest_cover(const BadLinks& links, int& branches) {
  if (links.empty()) return {};
  const auto taking = [&](std::set<std::string> hosts) {
    hosts.merge(smallest_cover(without_hosts(links, hosts), branches));
    return hosts;
  };
  const auto [fewest, most] =
      std::ranges::minmax_element(links, {}, [](const auto& entry) { return entry.second.size(); });
  if (fewest->second.size() == 1) return taking(fewest->second);
  // Either the host goes, or all its partners do.
  std::set<std::string> with_it = taking({most->first});
  if (most->second.size() >= with_it.size() || branches-- <= 0) return with_it;
  const std::set<std::string> without_it = taking(most->second);
  return without_it.size() < with_it.size() ? without_it : with_it;
}

std::vector<PairHealth> pair_healths(const GroupSurvey& survey) {
  std::map<std::pair<std::size_t, std::size_t>, PairHealth> worst;
  for (const TestGroup& group : survey.groups) {
    if (group.ends.size() != 2) continue;
    const auto [first, second] = std::pair(group.ends[0].host, group.ends[1].host);
    PairHealth& pair =
        worst.try_emplace({first, second}, PairHealth{first, second, Health::ok}).first->second;
    pair.health = std::max(pair.health, group.health);
    if (group.share) pair.share = std::min(*group.share, pair.share.value_or(*group.share));
  }
  std::vector<PairHealth> pairs;
  pairs.reserve(worst.size());
  for (const auto& [hosts, pair] : worst) pairs.push_back(pair);
  return pairs;
}

std::vector<std::string> notes_on_coverage(const GroupSurvey& survey, const ClusterDiagnosis& found,
                                           const HealthCriteria& criteria) {
  std::vector<std::string> notes;
  std::vector<bool> is_judged(survey.hosts.size());
  for (const TestGroup& group : survey.groups) {
    for (const GroupEnd& end : group.ends) {
      if (group.share || group.health != Health::ok) is_judged[end.host] = true;
    }
  }
  HostNameList unjudged;
  for (std::size_t host = 0; host < is_judged.size(); ++host) {
    if (!is_judged[host]) unjudged.push_back(survey.hosts[host]);
  }
  if (!unjudged.empty())
    notes.push_back(fmt::format("No test of {} has another like it, so none was compared.",
                                format_hosts(unjudged)));

  std::set<std::string> blamed;
  for (const Finding& finding : found.findings) {
    if (finding.kind == Cause::host) blamed.insert(finding.hosts.front());
  }
  const auto measured = std::size_t(std::ranges::count_if(found.pairs, [&](const PairHealth& pair) {
    return !blamed.contains(survey.hosts[pair.first]) &&
           !blamed.contains(survey.hosts[pair.second]);
  }));
  const std::size_t others = survey.hosts.size() - blamed.size();
  if (const std::size_t all = others * (others - 1) / 2; measured < all) {
    notes.push_back(
        fmt::format("{} of the {} pairs of {}hosts were not measured on their own, so a bad link "
                    "among those would go unseen.",
                    all - measured, all, blamed.empty() ? "" : "the other "));
  }
  if (criteria.min_bandwidths.by_size.empty()) {
    notes.emplace_back(
        "Hosts are held against each other, so a cluster that is slow everywhere would pass; "
        "--min-busbw sets a floor.");
  } else if (!survey.has_used_floor) {
    notes.emplace_back("--min-busbw held for no test: no collective has such a size.");
  }
  return notes;
}

}  // namespace

HostNameList hosts_to_exclude(const std::vector<Finding>& findings, std::size_t host_count) {
  std::set<std::string> hosts;
  BadLinks links;
  for (const Finding& finding : findings) {
    const HostNameList& own = finding.hosts;
    if (finding.kind == Cause::link && own.size() == 2) {
      links[own[0]].insert(own[1]);
      links[own[1]].insert(own[0]);
      continue;
    }
    // Where most hosts have the bad GPU, it is the GPU that jobs must do without.
    const bool is_widespread = own.size() > 1 && 2 * own.size() > host_count;
    if (finding.kind <= Cause::link && !is_widespread) hosts.insert(own.begin(), own.end());
  }
  int branches = 200;
  hosts.merge(smallest_cover(without_hosts(std::move(links), hosts), branches));
  return {hosts.begin(), hosts.end()};
}

ClusterDiagnosis diagnose_cluster(std::span<const Observation> observations,
                                  const HealthCriteria& criteria) {
  const GroupSurvey survey = survey_groups(observations, criteria);
  ClusterDiagnosis found{.hosts = survey.hosts,
                         .findings = find_causes(survey, criteria),
                         .pairs = pair_healths(survey),
                         .levels = survey.levels};
  std::ranges::copy(survey.below_floors, std::back_inserter(found.findings));
  found.exclude = hosts_to_exclude(found.findings, found.hosts.size());
  found.notes = notes_on_coverage(survey, found, criteria);
  const bool has_compared = std::ranges::any_of(
      survey.groups, [](const TestGroup& group) { return group.share.has_value(); });
  // Whoever gives a floor must not take a run that never met it for a pass.
  found.has_judged_any = !found.findings.empty() || survey.has_used_floor ||
                         (has_compared && criteria.min_bandwidths.by_size.empty());
  return found;
}

}  // namespace ranksweep
