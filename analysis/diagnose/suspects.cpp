#include "analysis/diagnose/suspects.hpp"

#include <algorithm>
#include <numeric>

namespace ranksweep {
namespace {

struct FamilyRecord {
  std::vector<std::size_t> bad;
  std::size_t neutral = 0;
  std::size_t well = 0;

  void add(std::size_t group, Testimony testimony) {
    if (testimony == Testimony::bad) bad.push_back(group);
    neutral += testimony == Testimony::neutral ? 1 : 0;
    well += testimony == Testimony::well ? 1 : 0;
  }

  /// A fault near the threshold leaves about half of its groups neutral.
  bool shows_fault() const { return !bad.empty() && well == 0 && 3 * bad.size() >= neutral; }
  bool mostly_shows_fault() const { return bad.size() >= 5 && bad.size() >= 3 * (well + neutral); }
};

/// By family.
using Record = std::map<std::size_t, FamilyRecord>;

struct HostRecord {
  Record whole;
  std::map<std::size_t, Record> by_device;
};

Suspect suspect_from(const Record& record, std::size_t host, bool is_lenient) {
  Suspect suspect{{host}};
  for (const auto& [family, own] : record) {
    if (own.shows_fault() || (is_lenient && own.mostly_shows_fault()))
      std::ranges::copy(own.bad, std::back_inserter(suspect.groups));
  }
  return suspect;
}

/// Unless its host does well without it, a GPU cannot be told from its host.
bool stands_out(const Record& device, const Record& host) {
  return std::ranges::any_of(device, [&](const auto& entry) {
    return entry.second.shows_fault() && host.at(entry.first).well > 0;
  });
}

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

Testimonies::Testimonies(const GroupSurvey& survey, Health state, double threshold)
    : survey_(survey), state_(state) {
  // A pair that one test kills is bad, whatever another test makes of it.
  std::set<std::vector<GroupEnd>> bad_places;
  for (const TestGroup& group : survey.groups) {
    if (state != Health::slow && group.health == state) bad_places.insert(group.ends);
  }
  for (const TestGroup& group : survey.groups) {
    const bool has_passed = state == Health::slow
                                ? group.health == Health::ok && group.share
                                : group.health != state && group.health != Health::dead &&
                                      !bad_places.contains(group.ends);
    // Noise takes a slow group just over the threshold, but not halfway to the healthy level.
    const bool is_well = has_passed && (state != Health::slow || *group.share >= 1 - threshold / 2);
    const bool is_bad = group.health == state && !group.is_intermittent;
    for (const GroupEnd& end : group.ends) {
      if (has_passed) vouched_.emplace(end.host, family(testimonies_.size()));
    }
    testimonies_.push_back(is_bad       ? Testimony::bad
                           : is_well    ? Testimony::well
                           : has_passed ? Testimony::neutral
                                        : Testimony::silent);
  }
}

std::size_t Testimonies::family(std::size_t group) const {
  const TestGroup& own = survey_.groups[group];
  return state_ == Health::slow ? own.test : std::min<std::size_t>(own.ends.size(), 2);
}

bool Testimonies::is_vouched_for(std::size_t host, std::size_t group) const {
  return vouched_.contains({host, family(group)});
}

std::vector<Suspect> list_suspects(const GroupSurvey& survey, const Testimonies& testimonies,
                                   bool is_lenient) {
  std::vector<HostRecord> records(survey.hosts.size());
  for (std::size_t group = 0; group < survey.groups.size(); ++group) {
    const std::size_t family = testimonies.family(group);
    for (const auto& [host, devices] : survey.groups[group].ends) {
      records[host].whole[family].add(group, testimonies.of(group));
      for (const std::size_t device : devices)
        records[host].by_device[device][family].add(group, testimonies.of(group));
    }
  }
  std::vector<Suspect> suspects;
  for (std::size_t host = 0; host < records.size(); ++host)
    suspects.push_back(suspect_from(records[host].whole, host, is_lenient));

  std::vector<Suspect> positions(survey.devices.size());
  std::vector<std::size_t> hosts_with(survey.devices.size());
  for (std::size_t host = 0; host < records.size() && !is_lenient; ++host) {
    for (const auto& [device, record] : records[host].by_device) {
      ++hosts_with[device];
      if (!stands_out(record, records[host].whole)) continue;
      Suspect& own = suspects.emplace_back(suspect_from(record, host, false));
      own.device = positions[device].device = device;
      positions[device].hosts.push_back(host);
      std::ranges::copy(own.groups, std::back_inserter(positions[device].groups));
    }
  }
  for (Suspect& position : positions) {
    if (position.hosts.size() < 3 || 2 * position.hosts.size() < hosts_with[*position.device])
      continue;
    const std::set distinct(position.groups.begin(), position.groups.end());
    position.groups.assign(distinct.begin(), distinct.end());
    suspects.push_back(std::move(position));
  }
  std::erase_if(suspects, [](const Suspect& suspect) { return suspect.groups.empty(); });
  return suspects;
}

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
