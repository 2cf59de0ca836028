// The reasoning and the rounds of `diagnose`, on clusters with planted faults.
#include <gmock/gmock.h>

#include <numeric>
#include <random>
#include <set>

#include <fmt/format.h>

#include "analysis/diagnose/rounds.hpp"
#include "tests/report/fleet_model.hpp"

namespace ranksweep {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

const std::vector<std::string> rails{"0000:1b:00", "0000:43:00"};

class PlantedCluster {
 public:
  PlantedCluster(std::size_t size, unsigned seed) : random_(seed) {
    for (std::size_t host = 0; host < size; ++host) hosts.push_back(fmt::format("n{:04}", host));
  }

  /// Each on hosts of its own, since one fault can hide another that it touches.
  void plant_any(int count) {
    std::vector<std::string> free = hosts;
    std::ranges::shuffle(free, random_);
    std::set<Cause> kinds;
    while (std::ssize(faults) < count) {
      const Cause kind =
          std::array{Cause::host, Cause::device, Cause::link, Cause::islands}.at(random_() % 4);
      const Health state = random_() % 2 == 0 || kind == Cause::islands ? Health::slow
                           : random_() % 4 == 0                         ? Health::wrong
                                                                        : Health::dead;
      if (!kinds.insert(kind).second && (kind == Cause::islands || kind == Cause::device)) continue;
      const bool is_position = kind == Cause::device && free.size() > 12 && random_() % 2 == 0;
      const std::size_t taken = kind == Cause::link      ? 2
                                : is_position            ? 3
                                : kind == Cause::islands ? 0
                                                         : 1;
      Finding fault{kind, state, {free.end() - std::ptrdiff_t(taken), free.end()}};
      free.resize(free.size() - taken);
      std::ranges::sort(fault.hosts);
      if (kind == Cause::device) fault.device = rails[random_() % rails.size()];
      plant(std::move(fault));
    }
    for (Finding& fault : faults) {
      if (fault.kind == Cause::islands) divide(fault, free);
    }
  }

  void plant(Finding fault) {
    faults.push_back(std::move(fault));
    shares_.push_back(std::uniform_real_distribution(0.3, 0.75)(random_));
  }

  /// With 2% noise.
  Observation observe(std::vector<Endpoint> ends) {
    Observation seen{.ends = std::move(ends)};
    seen.test = fmt::format("test on {}", seen.ends.size());
    double rate = std::normal_distribution(50.0, 1.0)(random_);
    for (std::size_t i = 0; i < faults.size(); ++i) {
      if (!is_hit(faults[i], seen.ends)) continue;
      rate *= shares_[i];
      if (faults[i].state != Health::slow) seen.health = std::max(seen.health, faults[i].state);
    }
    if (seen.health == Health::ok) seen.rates = {{1 << 20, rate}};
    return seen;
  }

  std::vector<Observation> test(const HostNameList& group) {
    std::vector<Observation> seen;
    for (const std::string& rail : rails) {
      std::vector<Endpoint> ends;
      for (const std::string& host : group) ends.push_back({host, {rail}});
      seen.push_back(observe(std::move(ends)));
    }
    return seen;
  }

  std::vector<Observation> all_pairs() {
    std::vector<Observation> seen;
    for (std::size_t a = 0; a < hosts.size(); ++a) {
      for (std::size_t b = a + 1; b < hosts.size(); ++b)
        std::ranges::move(test({hosts[a], hosts[b]}), std::back_inserter(seen));
    }
    return seen;
  }

  std::vector<std::string> hosts;
  std::vector<Finding> faults;

 private:
  /// The faults are in the network, so a host alone shows none.
  static bool is_hit(const Finding& fault, const std::vector<Endpoint>& ends) {
    const auto count_in = [&](const HostNameList& list) {
      return std::ranges::count_if(ends, [&](const Endpoint& end) {
        return std::ranges::binary_search(list, end.host) &&
               (fault.device.empty() || end.devices[0] == fault.device);
      });
    };
    if (fault.kind == Cause::islands)
      return count_in(fault.groups[0]) > 0 && count_in(fault.groups[1]) > 0;
    return ends.size() > 1 && count_in(fault.hosts) >= (fault.kind == Cause::link ? 2 : 1);
  }

  /// A bad host is in no island, and a bad link lies within one.
  void divide(Finding& islands, const std::vector<std::string>& free) {
    islands.groups = {{}, {}};
    for (const Finding& fault : faults) {
      if (fault.kind == Cause::link || fault.kind == Cause::device)
        std::ranges::copy(fault.hosts, std::back_inserter(islands.groups[0]));
    }
    const std::size_t apart = free.size() < 5 ? 2 : 2 + random_() % (free.size() - 3);
    for (std::size_t i = 0; i < free.size(); ++i)
      islands.groups[i < apart ? 1 : 0].push_back(free[i]);
    for (HostNameList& group : islands.groups) std::ranges::sort(group);
  }

  std::mt19937 random_;
  std::vector<double> shares_;
};

#ifdef __SANITIZE_ADDRESS__
constexpr unsigned cluster_count = 20;
#else
constexpr unsigned cluster_count = 1000;
#endif

TEST(PlantedClusters, ThePlantedCausesAreNamedExactlyAndHealthyOnesPass) {
  unsigned exact = 0;
  unsigned healthy = 0;
  unsigned false_alarms = 0;
  std::string misses;
  for (unsigned seed = 0; seed < cluster_count; ++seed) {
    // Evenly on a logarithmic scale, since small clusters are the hard ones.
    PlantedCluster cluster(std::size_t(6 * std::pow(65.0 / 6, (seed * 37 % 101) / 101.0)), seed);
    cluster.plant_any(int(seed % 4));
    const auto found = summaries_of(diagnose_cluster(cluster.all_pairs(), {}).findings);
    const auto planted = summaries_of(cluster.faults);
    exact += found == planted ? 1 : 0;
    healthy += planted.empty() ? 1 : 0;
    false_alarms += planted.empty() && !found.empty() ? 1 : 0;
    if (found != planted)
      misses +=
          fmt::format("{}: {}\n  as {}\n", seed, fmt::join(planted, "; "), fmt::join(found, "; "));
  }
  const unsigned exact_of_faulty = exact - (healthy - false_alarms);
  RecordProperty("percent_exact",
                 fmt::format("{}", 100.0 * exact_of_faulty / (cluster_count - healthy)));
  RecordProperty("percent_false_alarms", fmt::format("{}", 100.0 * false_alarms / healthy));
  EXPECT_GE(exact_of_faulty, 0.95 * (cluster_count - healthy)) << misses;
  EXPECT_LT(false_alarms, 0.01 * healthy) << misses;
}

struct Inquiry {
  std::vector<Round> rounds;
  std::vector<Observation> seen;
  /// From which on the findings were the planted ones.
  std::size_t settled_in = 0;
};

Inquiry inquire(PlantedCluster& cluster, bool wants_all_pairs = false) {
  Inquiry inquiry;
  investigate(cluster.hosts, {}, wants_all_pairs, [&](const Round& round) {
    std::vector<Observation> seen;
    std::multiset<std::string> busy;
    for (const HostNameList& group : round.groups) {
      std::ranges::move(cluster.test(group), std::back_inserter(seen));
      busy.insert(group.begin(), group.end());
    }
    EXPECT_TRUE(round.is_in_turn || std::set(busy.begin(), busy.end()).size() == busy.size());
    inquiry.rounds.push_back(round);
    std::ranges::copy(seen, std::back_inserter(inquiry.seen));
    if (summaries_of(diagnose_cluster(inquiry.seen, {}).findings) != summaries_of(cluster.faults))
      inquiry.settled_in = inquiry.rounds.size() + 1;
    return seen;
  });
  return inquiry;
}

TEST(Rounds, FindOneBadHostAmong1024) {
  std::size_t most = 0;
  std::size_t most_in_all = 0;
  for (const Health state : {Health::slow, Health::dead, Health::wrong}) {
    PlantedCluster cluster(1024, unsigned(state));
    cluster.plant({Cause::host, state, {cluster.hosts[200 * std::size_t(state)]}});
    const Inquiry inquiry = inquire(cluster);
    most = std::max(most, inquiry.settled_in);
    most_in_all = std::max(most_in_all, inquiry.rounds.size());
    EXPECT_TRUE(inquiry.rounds.back().is_together);
    EXPECT_EQ(inquiry.rounds.back().groups.at(0).size(), 1023);
  }
  RecordProperty("rounds", int(most));
  RecordProperty("rounds_in_all", int(most_in_all));
  EXPECT_LE(most, 4);
}

TEST(Rounds, FindAnyBadHostWhereverItStandsInTheList) {
  for (std::size_t size = 3; size <= 9; ++size) {
    for (std::size_t bad = 0; bad < size; ++bad) {
      PlantedCluster cluster(size, unsigned(bad));
      cluster.plant(
          {Cause::host, bad % 2 == 0 ? Health::slow : Health::dead, {cluster.hosts[bad]}});
      const Inquiry inquiry = inquire(cluster);
      EXPECT_LE(inquiry.settled_in, inquiry.rounds.size()) << bad << " of " << size;
    }
  }
}

TEST(Rounds, GoOnToAllPairsWhenTheAnswersDisagree) {
  PlantedCluster healthy(9, 1);
  const Inquiry few = inquire(healthy);
  EXPECT_EQ(few.rounds.size(), 4);
  EXPECT_THAT(diagnose_cluster(few.seen, {}).notes.at(0),
              testing::StartsWith("28 of the 36 pairs"));
  EXPECT_EQ(diagnose_cluster(inquire(healthy, true).seen, {}).pairs.size(), 36);

  // No round of pairs meets this link, but the last run of all together does.
  PlantedCluster cut(8, 2);
  cut.plant({Cause::link, Health::dead, {"n0000", "n0003"}});
  EXPECT_THAT(summaries_of(diagnose_cluster(inquire(cut).seen, {}).findings),
              ElementsAre("dead link n0000,n0003"));

  PlantedCluster racks(8, 3);
  racks.plant({.kind = Cause::islands,
               .state = Health::slow,
               .groups = {{racks.hosts.begin(), racks.hosts.begin() + 4},
                          {racks.hosts.begin() + 4, racks.hosts.end()}}});
  EXPECT_EQ(summaries_of(diagnose_cluster(inquire(racks).seen, {}).findings),
            summaries_of(racks.faults));
}

TEST(Causes, OneBadPairOfFewIsNotGuessedAt) {
  PlantedCluster cluster(4, 1);
  cluster.plant({Cause::host, Health::slow, {"n0000"}});
  std::vector<Observation> seen = cluster.test({"n0000", "n0001"});
  std::ranges::move(cluster.test({"n0002", "n0003"}), std::back_inserter(seen));
  const ClusterDiagnosis found = diagnose_cluster(seen, {});
  EXPECT_THAT(summaries_of(found.findings), ElementsAre("slow unexplained n0000,n0001"));
  EXPECT_THAT(found.exclude, IsEmpty());
}

TEST(Causes, ALinkThatIsAlwaysSlowInOneDirectionIsNotUnstable) {
  std::vector<Observation> seen;
  for (int run = 0; run < 2 * 16; ++run) {
    const std::string from(1, char('a' + run % 4));
    const std::string to(1, char('a' + run / 4 % 4));
    if (from == to) continue;
    Observation& way = seen.emplace_back(Observation{"p2p", {{from}, {to}}});
    way.is_directed = true;
    way.rates = {{1, from == "b" && to == "d" ? 10 : 30}};
  }
  const ClusterDiagnosis found = diagnose_cluster(seen, {});
  ASSERT_EQ(found.findings.size(), 1);
  EXPECT_EQ(found.findings[0].message, "The link from b to d is slow, in that direction alone.");
  EXPECT_EQ(found.exclude.size(), 1);
}

TEST(Causes, AGpuPositionIsNotLaidOnTheHostThatHadItMostOften) {
  std::mt19937 random(7);
  std::vector<Observation> seen;
  const auto end_on = [&](int host) {
    std::vector<std::string> all{"a", "b", "c", "d", "e", "f", "g", "h"};
    std::ranges::shuffle(all, random);
    return Endpoint{
        fmt::format("n{:02}", host),
        {host == 0 && random() % 8 != 0 ? "a" : all[0], all[1] == "a" ? all[2] : all[1]}};
  };
  for (int a = 0; a < 16; ++a) {
    for (int b = a + 1; b < 16; ++b) {
      Observation& pair = seen.emplace_back(Observation{"test", {end_on(a), end_on(b)}});
      pair.rates = {
          {1, pair.ends[0].devices[0] == "a" || pair.ends[1].devices[0] == "a" ? 20 : 40}};
    }
  }
  const ClusterDiagnosis found = diagnose_cluster(seen, {});
  ASSERT_EQ(found.findings.size(), 1);
  EXPECT_EQ(found.findings[0].device, "a");
  EXPECT_THAT(found.exclude, IsEmpty());
}

TEST(Exclusion, IsASmallestCoverOfTheBadLinks) {
  std::mt19937 random(3);
  for (int trial = 0; trial < 100; ++trial) {
    std::vector<Finding> links;
    std::vector<unsigned> masks;
    for (auto count = random() % 16; count > 0; --count) {
      const auto a = unsigned(random() % 9);
      const auto b = unsigned(a + 1 + random() % 8) % 9;
      links.push_back({Cause::link, Health::dead, {std::to_string(a), std::to_string(b)}});
      links.back().is_confirmed = true;
      masks.push_back(1U << a | 1U << b);
    }
    const auto covers = [&](unsigned hosts) {
      return std::ranges::all_of(masks, [&](unsigned link) { return (link & hosts) != 0; });
    };
    int fewest = 9;
    for (unsigned hosts = 0; hosts < 1U << 9; ++hosts) {
      if (covers(hosts)) fewest = std::min(fewest, std::popcount(hosts));
    }
    unsigned chosen = 0;
    for (const std::string& host : hosts_to_exclude(links, 9)) chosen |= 1U << std::stoi(host);
    EXPECT_TRUE(covers(chosen));
    EXPECT_EQ(std::popcount(chosen), fewest);
  }
}

}  // namespace
}  // namespace ranksweep
