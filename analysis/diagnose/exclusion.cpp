// Chooses the hosts that jobs should do without.
#include <algorithm>
#include <set>

#include "analysis/diagnose/diagnosis.hpp"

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

}  // namespace

HostNameList hosts_to_exclude(const std::vector<Finding>& findings, std::size_t host_count) {
  std::set<std::string> hosts;
  BadLinks links;
  for (const Finding& finding : findings) {
    if (!finding.is_confirmed) continue;
    const HostNameList& named = finding.hosts;
    if (finding.kind == Cause::link && named.size() == 2) {
      links[named[0]].insert(named[1]);
      links[named[1]].insert(named[0]);
      continue;
    }
    // Where most hosts have the bad GPU, it is the GPU that jobs must do without.
    const bool is_widespread =
        finding.kind == Cause::device && named.size() > 1 && 2 * named.size() > host_count;
    if (finding.kind <= Cause::link && !is_widespread) hosts.insert(named.begin(), named.end());
  }
  int branches = 200;
  hosts.merge(smallest_cover(without_hosts(std::move(links), hosts), branches));
  return {hosts.begin(), hosts.end()};
}

}  // namespace ranksweep
