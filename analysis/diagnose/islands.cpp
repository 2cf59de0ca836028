#include "analysis/diagnose/islands.hpp"

#include <algorithm>
#include <numeric>

namespace ranksweep {
namespace {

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

}  // namespace

std::vector<std::vector<std::size_t>> find_islands(const PairVerdicts& pairs,
                                                   std::size_t host_count) {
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
  std::vector<std::vector<std::size_t>> islands(host_count);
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

}  // namespace ranksweep
