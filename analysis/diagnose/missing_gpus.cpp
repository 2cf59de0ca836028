// Finds the hosts that list fewer GPUs than their peers.
#include <algorithm>

#include <fmt/format.h>

#include "analysis/diagnose/evidence.hpp"

namespace ranksweep {
namespace {

struct GpuInventory {
  /// How many GPUs its runs had.
  std::set<std::size_t> counts;
  std::set<std::string_view> addresses;
  std::size_t fullest_run = 0;

  std::size_t most() const { return *counts.rbegin(); }
  /// In all of its runs together.
  std::size_t known() const { return std::max(most(), addresses.size()); }
};

/// By host.
using Inventories = std::map<std::size_t, GpuInventory>;

std::map<std::string_view, Inventories> inventories_by_model(const Survey& survey) {
  std::map<std::string_view, Inventories> by_model;
  for (std::size_t index = 0; index < survey.runs.size(); ++index) {
    const Observation& seen = *survey.runs[index].seen;
    for (const Endpoint& end : seen.ends) {
      if (end.gpus == 0 || !seen.has_all_hosts) continue;
      GpuInventory& inventory = by_model[seen.model][survey.host_index(end.host)];
      if (inventory.counts.empty() || end.gpus > inventory.most()) inventory.fullest_run = index;
      inventory.counts.insert(end.gpus);
      inventory.addresses.insert(end.devices.begin(), end.devices.end());
    }
  }
  return by_model;
}

struct UsualCount {
  std::size_t gpus = 0;
  std::size_t hosts = 0;

  std::string who_lists() const { return hosts == 1 ? "another host lists" : "other hosts list"; }
};

/// The most GPUs that a quarter of the hosts list, or none.
UsualCount usual_count(const Inventories& hosts) {
  std::map<std::size_t, std::size_t, std::greater<>> hosts_with;
  for (const auto& [host, inventory] : hosts) ++hosts_with[inventory.most()];
  const auto usual = std::ranges::find_if(
      hosts_with, [&](const auto& entry) { return 4 * entry.second >= hosts.size(); });
  return usual == hosts_with.end() ? UsualCount{} : UsualCount{usual->first, usual->second};
}

void blame_short_hosts(Evidence& evidence, const Inventories& hosts) {
  const UsualCount usual = usual_count(hosts);
  GpuInventory full;
  for (const auto& [host, inventory] : hosts) {
    if (inventory.most() < usual.gpus) continue;
    full.counts.insert(inventory.counts.begin(), inventory.counts.end());
    full.addresses.insert(inventory.addresses.begin(), inventory.addresses.end());
  }
  for (const auto& [host, inventory] : hosts) {
    // A job may ask for a part of a host: half or less, or a count that full hosts ran with too.
    const std::size_t count = inventory.most();
    if (inventory.known() >= usual.gpus || 2 * count <= usual.gpus || full.counts.contains(count))
      continue;
    std::vector<std::string> absent;
    for (const std::string_view address : full.addresses) {
      if (!inventory.addresses.contains(address)) absent.emplace_back(address);
    }
    const std::string& name = evidence.survey.hosts[host];
    Finding finding{Cause::missing_gpu, Health::dead, {name}};
    const bool knows_address = absent.size() == usual.gpus - count;
    if (knows_address) finding.device = absent.front();
    finding.message =
        fmt::format("{} lacks a GPU: it lists {}, and {} {}.{}", name, count, usual.who_lists(),
                    usual.gpus, knows_address ? " It has none at " + join(absent) + "." : "");
    const Observation& seen = *evidence.run(inventory.fullest_run).seen;
    finding.evidence = {
        fmt::format("{}: {} has {} ({})", seen.test, name, count_of(count, "GPU"), seen.file)};
    finding.is_confirmed = true;
    evidence.explain(std::move(finding), evidence.runs_of_host(host));
  }
}

}  // namespace

void blame_missing_gpus(Evidence& evidence) {
  if (evidence.state != Health::dead) return;
  for (const auto& [model, hosts] : inventories_by_model(evidence.survey))
    blame_short_hosts(evidence, hosts);
}

std::map<std::size_t, std::string> hosts_short_of_gpus(const Evidence& evidence) {
  std::map<std::size_t, std::string> reasons;
  for (const auto& [model, hosts] : inventories_by_model(evidence.survey)) {
    const UsualCount usual = usual_count(hosts);
    for (const auto& [host, inventory] : hosts) {
      if (inventory.known() >= usual.gpus) continue;
      reasons[host] =
          fmt::format("The logs list {}, and {} {}. The rest are missing or were not tested.",
                      count_of(inventory.known(), "GPU"), usual.who_lists(), usual.gpus);
    }
  }
  return reasons;
}

}  // namespace ranksweep
