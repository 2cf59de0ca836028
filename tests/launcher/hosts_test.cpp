#include "launcher/jobs/hosts.hpp"

#include <gmock/gmock.h>

#include "core/errors.hpp"

namespace ranksweep {
namespace {

std::string hosts_in(std::string_view text) {
  std::vector<std::string> entries;
  for (const HostSlots& host : parse_hostfile(text, "nodes"))
    entries.push_back(host.slots ? fmt::format("{}:{}", host.name, *host.slots) : host.name);
  return join(entries, " ");
}

auto refuses_with(const std::string& cause) {
  return testing::ThrowsMessage<Error>(testing::HasSubstr(cause));
}

TEST(Hostfile, TakesEachFormAndKeepsTheOrder) {
  EXPECT_EQ(hosts_in("b\na:4\nc slots=2\nme@d.example max_slots=9"), "b a:4 c:2 me@d.example");
  EXPECT_EQ(hosts_in("# ours\n\n  a\tSlots = 3 max-slots=8 # the first\n"), "a:3");
  EXPECT_EQ(hosts_in("\xEF\xBB\xBF"
                     "a:2\r\nb\r\n"),
            "a:2 b");
  EXPECT_EQ(hosts_in("a:2\rb\r"), "a:2 b");
}

TEST(Hostfile, RepeatedNamesCountSlots) {
  EXPECT_EQ(hosts_in("a\nb\na\n"), "a:2 b:1");
  EXPECT_EQ(hosts_in("a:2\nb\na slots=3\n"), "a:5 b");
}

TEST(Hostfile, NamesTheBadLine) {
  for (const std::string line :
       {"b:0", "b:-1", "b:", ":2", "b:2:2", "b:99999", "b slots", "b gpus=2", "b,c", "-b"}) {
    EXPECT_THAT([&] { hosts_in("a\n\n" + line); }, refuses_with("nodes, line 3: '" + line + "'"));
  }
  EXPECT_THAT([] { hosts_in("# none\n"); }, refuses_with("nodes names no host"));
  EXPECT_THAT([] { hosts_in({"a\0\n\0", 4}); }, refuses_with("not UTF-8"));
}

TEST(HostList, SlurmsPatternsAreExpandedAndWrittenBack) {
  const auto names = [](const std::string& list) {
    std::vector<std::string> all;
    for (const HostSlots& host : parse_host_lists({list})) all.push_back(host.name);
    return all;
  };
  EXPECT_EQ(join(names("a[08-10,3],b,r[1-2]n[5]:4")), "a08, a09, a10, a3, b, r1n5, r2n5");
  for (const char* list : {"gpu[001-003,007],login", "n[8-9],n[10-11]", "a,a1,b-07"})
    EXPECT_EQ(format_hosts(names(list)), list);
  for (const std::string bad : {"a[3-1]", "a[1,x]", "a[1", "a[]"})
    EXPECT_THAT([&] { names(bad); }, refuses_with("for --host"));
  EXPECT_THAT([&] { names("a[1-999999999]"); }, refuses_with("more than"));
}

TEST(SlurmGpus, AJobsCountIsSharedOutOverItsNodes) {
  Variables job{{"SLURM_GPUS", "h100:12"}, {"SLURM_JOB_NUM_NODES", "2"}};
  EXPECT_EQ(gpus_per_node(job), "h100:6");
  job["SLURM_GPUS_ON_NODE"] = "8";
  EXPECT_EQ(gpus_per_node(job), "h100:4");
  job["SLURM_JOB_NUM_NODES"] = "1";
  EXPECT_EQ(gpus_per_node(job), std::nullopt);
}

TEST(SlurmGpus, ANodeGetsThoseOfItsTasksAndAllCountAsTheSmallest) {
  const auto per_node = [](const char* name, const char* value) {
    return gpus_per_node({{name, value}, {"SLURM_TASKS_PER_NODE", "8(x2),4"}});
  };
  EXPECT_EQ(per_node("SLURM_GPUS_PER_TASK", "2"), "8");
  EXPECT_EQ(per_node("SLURM_GPUS_PER_TASK", "h100:1,a100:2"), "h100:4,a100:8");
  EXPECT_EQ(per_node("SLURM_TRES_PER_TASK", "cpu=4,gres/gpu:h100=1"), "h100:4");
  EXPECT_EQ(per_node("SLURM_TRES_PER_TASK", "gres:gpu:1"), "4");
  EXPECT_EQ(per_node("SLURM_TRES_PER_TASK", "cpu=4"), std::nullopt);
  EXPECT_EQ(gpus_per_node({{"SLURM_GPUS_PER_TASK", "1"}}), std::nullopt);
}

}  // namespace
}  // namespace ranksweep
