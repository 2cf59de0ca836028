// `diagnose` on clusters with repeats, random crashes, mixed sizes and noise.
#include <gmock/gmock.h>

#include "analysis/diagnose/host_map.hpp"
#include "core/errors.hpp"
#include "tests/report/fleet_model.hpp"

namespace ranksweep {
namespace {

#ifdef __SANITIZE_ADDRESS__
constexpr unsigned fleet_count = 40;
#else
constexpr unsigned fleet_count = 1000;
#endif

/// Random crashes are rightly reported as unstable, and are no planted fault.
std::set<std::string> lasting_causes(const FleetModel& fleet, std::vector<Finding> findings) {
  std::erase_if(findings, [&](const Finding& finding) {
    return fleet.random_crashes > 0 && finding.state == Health::unstable;
  });
  return summaries_of(findings);
}

TEST(PlantedFleets, NoFaultPassesAndNoGoodHostIsDrained) {
  std::map<std::string, double> counts;
  std::string misses;
  for (unsigned seed = 0; seed < fleet_count; ++seed) {
    FleetModel fleet(seed);
    const ClusterDiagnosis found = diagnose_cluster(fleet.run_all(fleet.repeats), {});
    const auto planted = summaries_of(fleet.faults);
    const auto named = lasting_causes(fleet, found.findings);
    const bool drains_good = std::ranges::any_of(
        found.exclude, [&](const std::string& host) { return !fleet.is_at_fault(host); });
    counts["drains"] += drains_good ? 1 : 0;
    if (planted.empty() && fleet.random_crashes == 0) {
      ++counts["healthy"];
      counts["false alarms"] += found.findings.empty() ? 0 : 1;
      counts["not judged"] += found.exit_status() == exit_status::refused ? 1 : 0;
    } else {
      EXPECT_NE(found.exit_status(), exit_status::ok) << seed;
      counts["faulty"] += planted.empty() ? 0 : 1;
      counts["exact"] += !planted.empty() && named == planted ? 1 : 0;
    }
    if (named == planted) continue;
    misses += fmt::format(
        "{}{}: {} hosts, noise {:.2f}, {} times, {} crashes: {:.150}\n  as {:.200}\n", seed,
        drains_good ? " drains" : "", fleet.hosts.size(), fleet.noise, fleet.repeats,
        fleet.random_crashes, join({planted.begin(), planted.end()}, "; "),
        join({named.begin(), named.end()}, "; "));
  }
  const auto percent = [&](const std::string& name, const std::string& part, double whole) {
    RecordProperty(name, fmt::format("{}", 100 * counts[part] / whole));
    return 100 * counts[part] / whole;
  };
  EXPECT_LT(percent("percent_drains", "drains", fleet_count), 1) << misses;
  EXPECT_LT(percent("percent_false_alarms", "false alarms", counts["healthy"]), 2) << misses;
  percent("percent_not_judged", "not judged", counts["healthy"]);
  // Few clusters give a rough share.
  EXPECT_GE(percent("percent_exact", "exact", counts["faulty"]), fleet_count < 1000 ? 75 : 90)
      << misses;
}

TEST(FleetProperties, TheOrderAndNamesOfFilesChangeNothing) {
  const auto verdict_of = [](const std::vector<Observation>& seen) {
    const ClusterDiagnosis found = diagnose_cluster(seen, {});
    std::vector<std::string> lines = found.levels;
    lines.push_back(join(found.exclude));
    for (const Finding& finding : found.findings) {
      lines.push_back(summary_of(finding) + finding.message);
      for (const std::string& line : finding.evidence) {
        EXPECT_THAT(line, testing::EndsWith(".log)"));
        lines.push_back(line.substr(0, line.rfind('(')));
      }
    }
    for (const HostStatus& host : found.host_status) lines.emplace_back(name_of(host.state));
    return lines;
  };
  for (unsigned seed = 0; seed < fleet_count / 25 + 8; ++seed) {
    FleetModel fleet(seed);
    std::vector<Observation> seen = fleet.run_all(fleet.repeats);
    const auto expected = verdict_of(seen);
    std::mt19937 random(seed);
    std::ranges::shuffle(seen, random);
    for (Observation& run : seen) run.file = fmt::format("{}.log", random());
    EXPECT_EQ(verdict_of(seen), expected) << seed;
  }
}

TEST(FleetProperties, FurtherRunsOfTheSameClusterKeepEachTrueFinding) {
  // Slow majorities and islands whose repeats fill the gap below the healthy runs,
  std::vector<unsigned> seeds{369,  494,  674,  926,  965,  1050, 1147, 1326, 1470,
                              1813, 1855, 2001, 2041, 2137, 2547, 2758, 6173, 7351};
  // and links and GPUs that noise or a second fault makes look like another cause.
  seeds.insert(seeds.end(), {1359, 2767, 4139, 5387});
  for (unsigned seed = 0; seed < fleet_count / 10 + 8; ++seed) seeds.push_back(seed);
  std::size_t kept = 0;
  for (const unsigned seed : seeds) {
    FleetModel fleet(seed);
    std::vector<Observation> seen = fleet.run_all(1);
    const auto before = summaries_of(diagnose_cluster(seen, {}).findings);
    std::ranges::move(fleet.run_all(1 + seed % 2), std::back_inserter(seen));
    const auto after = summaries_of(diagnose_cluster(seen, {}).findings);
    for (const std::string& fault : summaries_of(fleet.faults)) {
      if (!before.contains(fault)) continue;
      EXPECT_THAT(after, testing::Contains(fault)) << seed;
      ++kept;
    }
  }
  EXPECT_GT(kept, 0);
}

TEST(FleetProperties, HealthyPairsMayDifferInEveryRepeat) {
  std::vector<Observation> seen;
  int pairs = 0;
  for (char a = 'a'; a <= 'l'; ++a) {
    for (char b = 'a'; b < a; ++b) {
      const double rate = 87 + 26.0 * (++pairs * 29 % 66) / 65;
      for (const double jitter : {0.99, 1.0, 1.01}) {
        Observation& run = seen.emplace_back(Observation{"all_reduce on 2 hosts"});
        for (const char host : {a, b}) run.ends.push_back({std::string(1, host)});
        run.rates[1 << 30] = rate * jitter;
      }
    }
  }
  EXPECT_EQ(diagnose_cluster(seen, {}).exit_status(), exit_status::ok);
}

TEST(HostMaps, ReadListsAndKubectlHoweverTheyWereSaved) {
  const char* wide =
      "NAME   READY  STATUS   RESTARTS    AGE  IP        NODE    NOMINATED NODE\n"
      "pod-0  1/1    Running  2 (5m ago)  1h   10.0.0.1  n1      <none>\n"
      "pod-1  1/1    Running  0           1h   10.0.0.2  n2      <none>\n"
      "pod-2  0/1    Pending  0           1h   <none>    <none>  <none>\n";
  for (const char* text :
       {"pod-0 n1\npod-1 n2\n", "\xef\xbb\xbfpod-0,n1 \r\n\r\n# a comment\r\npod-1\tn2",
        "pod,node\n\"pod-0\",\"n1\"\npod-1;n2\n", "Node,Rack,Pod\nn1,r1,pod-0\nn2,r1,pod-1\n",
        wide}) {
    const HostMap map(text, "map");
    EXPECT_EQ(map.node_of("pod-0", "a.log"), "n1") << text;
    EXPECT_EQ(map.node_of("pod-1.job.svc", ""), "n2") << text;
    EXPECT_EQ(map.node_of("pod-2", ""), "pod-2") << text;
  }
  const HostMap by_log("a.log w n1\nold/a.log w n2\nw n3\n", "map");
  EXPECT_EQ(by_log.node_of("w", "logs/a.log"), "n1");
  EXPECT_EQ(by_log.node_of("w", "logs/old/a.log"), "n2");
  EXPECT_EQ(by_log.node_of("w", "logs/ba.log"), "n3");
  EXPECT_EQ(HostMap("node pod log\nn1 w a.log\nn2 w b.log\n", "map").node_of("w", "b.log"), "n2");
  for (const char* text :
       {"", "w\n", "w n1\nw n2\n", "a b c d\n", "pod/w n1\n", "pod,rack,node,row\nw,,n1,7\n"})
    EXPECT_THROW(HostMap(text, "map"), Error) << text;
}

}  // namespace
}  // namespace ranksweep
