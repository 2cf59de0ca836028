// Finds groups of hosts that do well among themselves and badly with each other.
#include <algorithm>
#include <numeric>

#include <fmt/format.h>

#include "analysis/diagnose/evidence.hpp"

namespace ranksweep {
namespace {

/// Whether each pair of hosts that was measured is bad. The lower host comes first.
using PairVerdicts = std::map<std::pair<std::size_t, std::size_t>, bool>;

/// Each host's partners, rising, and whether it is bad with them.
using Partners = std::vector<std::pair<std::size_t, bool>>;

/// Hosts of one island fare alike with third hosts, so one lucky pair cannot join two islands.
bool fare_alike(const Partners& first, const Partners& second) {
  int lead = 0;
  for (auto a = first.begin(), b = second.begin(); a != first.end() && b != second.end();) {
    const auto [of_first, of_second] = std::pair(a->first, b->first);
    if (of_first == of_second) lead += a->second == b->second ? 1 : -1;
    if (of_first <= of_second) ++a;
    if (of_second <= of_first) ++b;
  }
  return lead >= 0;
}

/// Groups of two hosts or more, the largest first. Empty unless they are a simpler account than so
/// many bad links.
std::vector<Indices> find_islands(const PairVerdicts& pairs, std::size_t host_count) {
  std::vector<Partners> partners(host_count);
  for (const auto& [hosts, is_bad] : pairs) {
    partners[hosts.first].emplace_back(hosts.second, is_bad);
    partners[hosts.second].emplace_back(hosts.first, is_bad);
  }
  std::vector<std::size_t> island_of(host_count);
  std::iota(island_of.begin(), island_of.end(), 0);
  for (const auto& [hosts, is_bad] : pairs) {
    const auto [kept, joined] = std::pair(island_of[hosts.first], island_of[hosts.second]);
    if (!is_bad && kept != joined && fare_alike(partners[hosts.first], partners[hosts.second]))
      std::ranges::replace(island_of, joined, kept);
  }
  std::vector<Indices> islands(host_count);
  for (std::size_t host = 0; host < host_count; ++host) islands[island_of[host]].push_back(host);

  std::size_t across = 0;
  std::size_t bad_across = 0;
  for (const auto& [hosts, is_bad] : pairs) {
    const auto [a, b] = std::pair(island_of[hosts.first], island_of[hosts.second]);
    if (a == b || islands[a].size() < 2 || islands[b].size() < 2) continue;
    ++across;
    bad_across += is_bad ? 1 : 0;
  }
  std::erase_if(islands, [](const auto& island) { return island.size() < 2; });
  std::size_t members = 0;
  for (const auto& island : islands) members += island.size();
  // Any few bad links cut a sparse set of pairs into pieces.
  if (islands.size() < 2 || bad_across < members || 5 * bad_across < 4 * across) return {};
  std::ranges::stable_sort(islands, std::greater<>(), &std::vector<std::size_t>::size);
  return islands;
}

PairVerdicts judge_pairs(const Evidence& evidence, const Indices& runs) {
  std::map<std::pair<std::size_t, std::size_t>, Indices> by_pair;
  for (const std::size_t index : runs)
    by_pair[{evidence.run(index).hosts[0], evidence.run(index).hosts[1]}].push_back(index);
  PairVerdicts pairs;
  for (const auto& [pair, of_pair] : by_pair) {
    // One pair need not be beyond the noise, since the islands are weighed as a whole.
    const Weight weight = evidence.weigh(of_pair);
    pairs[pair] =
        weight.bad.size() > weight.contradictions || weight.log_ratio < evidence.survey.slow_limit;
  }
  return pairs;
}

bool blame_islands_in(Evidence& evidence, const Indices& runs) {
  const Survey& survey = evidence.survey;
  const std::vector<Indices> islands =
      find_islands(judge_pairs(evidence, runs), survey.hosts.size());
  if (islands.empty()) return false;
  Finding finding{Cause::islands, evidence.state};
  std::vector<std::optional<std::size_t>> island_of(survey.hosts.size());
  std::vector<std::string> names;
  for (const Indices& island : islands) {
    for (const std::size_t host : island) island_of[host] = names.size();
    names.push_back(brief_hosts(finding.groups.emplace_back(survey.names_of(island))));
  }
  const auto spans_islands = [&](std::size_t index) {
    std::set<std::size_t> spanned;
    for (const std::size_t host : evidence.run(index).hosts) {
      if (island_of[host]) spanned.insert(*island_of[host]);
    }
    return spanned.size() > 1;
  };
  if (!evidence.weigh(runs_where(runs, spans_islands)).is_usual()) return false;
  constexpr std::size_t most_named = 8;
  if (names.size() > most_named) names.resize(most_named), names.emplace_back("...");
  finding.message = fmt::format(
      "The hosts form {} islands. Traffic within each is fine, and between them it {}: {}.",
      islands.size(), evidence.predicate(), join(names, " | "));
  evidence.explain(std::move(finding), runs_where(evidence.counting_runs(), spans_islands));
  return true;
}

}  // namespace

void blame_islands(Evidence& evidence) {
  std::map<std::size_t, Indices> families;
  for (const std::size_t index : evidence.counting_runs()) {
    if (evidence.run(index).hosts.size() == 2 && evidence.run(index).seen->has_all_hosts)
      families[evidence.family(index)].push_back(index);
  }
  // A test that is hardly ever bad does not show them, and would speak for every pair.
  Indices together;
  std::erase_if(families, [&](const auto& entry) {
    const auto low = std::ranges::count_if(entry.second, [&](std::size_t index) {
      return evidence.is_bad(index) ||
             (evidence.state == Health::slow &&
              *evidence.run(index).log_ratio < evidence.survey.slow_limit);
    });
    if (low >= 4) together.insert(together.end(), entry.second.begin(), entry.second.end());
    return low < 4;
  });
  if (blame_islands_in(evidence, together) || families.size() < 2) return;
  for (const auto& [family, runs] : families) {
    if (blame_islands_in(evidence, runs)) return;
  }
}

}  // namespace ranksweep
