// `diagnose` calls a host healthy, or leaves it out, only on evidence.
#include <gmock/gmock.h>

#include <fstream>

#include <fmt/format.h>

#include "analysis/diagnose/diagnosis_output.hpp"
#include "analysis/input/input.hpp"
#include "core/files.hpp"

namespace ranksweep {
namespace {

using testing::HasSubstr;

/// The logs of a ring of hosts "a", "b", ..., in which each has two partners to either side.
class Verdicts : public testing::Test {
 protected:
  using PairLog = std::function<std::string(const std::string&)>;

  /// Each letter of `hosts` is a host, and a capital one has half the GPUs.
  std::string log_of(const std::string& hosts, double rate = 100, double in_place_share = 1) {
    std::string text =
        "# Collective test starting: all_reduce_perf\n"
        "# nThread 1 nGpus 1 minBytes 1073741824 maxBytes 1073741824 step: 2(factor)\n";
    int ranks = 0;
    for (const char host : hosts) {
      for (int gpu = 0; gpu < (host < 'a' ? 2 : 4); ++gpu) {
        text += fmt::format("# Rank {} Group 0 Pid {} on {} device {} [0000:{}a:00] GPU\n", ranks++,
                            ++pid_, lower_case(std::string(1, host)), gpu, gpu);
      }
    }
    text += "# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n";
    text += "1073741824 268435456 float sum -1";
    for (const double share : {1.0, in_place_share}) {
      const double busbw = rate * share + 0.01 * (pid_ % 97);
      const double algbw = busbw * ranks / (2 * ranks - 2);
      text += fmt::format(" {:.1f} {:.2f} {:.2f} 0", 1073741.824 / algbw, algbw, busbw);
    }
    return text + "\n# Out of bounds values : 0 OK\n# Avg bus bandwidth : 1\n";
  }

  std::string hung(const std::string& hosts) {
    const std::string whole = log_of(hosts);
    return whole.substr(0, whole.find("1073741824 268435456"));
  }

  void add(const std::string& text) {
    const std::string path = fmt::format("{}verdict-{}.log", testing::TempDir(), getpid());
    std::ofstream(path) << text;
    HintUse use;
    open_runs(path, {}, use, [&](const LoggedRun& run) {
      for (Observation& one : observations_in(run))
        seen.emplace_back(std::move(one)).file = std::to_string(files_);
    });
    ++files_;
    fs::remove(path);
  }

  void add_each_alone() {
    for (const char host : std::string("abcdef")) add(log_of({host}));
  }

  static std::vector<std::string> ring(int size = 6) {
    std::vector<std::string> pairs;
    for (const int step : {1, 2}) {
      for (int host = 0; host < size; ++host)
        pairs.push_back({char('a' + host), char('a' + (host + step) % size)});
    }
    return pairs;
  }

  void add_ring(const PairLog& with_c, double rate = 100) {
    for (const std::string& pair : ring())
      add(with_c && pair.find('c') != std::string::npos ? with_c(pair) : log_of(pair, rate));
  }

  /// Diagnoses and forgets the logs so far. Returns a letter for each host's state.
  std::string states() {
    mark_silent_crashes(seen);
    drop_copies(seen);
    found = diagnose_cluster(std::exchange(seen, {}), criteria);
    std::string letters;
    for (const HostStatus& host : found.host_status) letters += name_of(host.state).front();
    return letters;
  }

  /// The diagnosis becomes the baseline, by way of its file.
  std::string night() {
    std::string letters = states();
    const std::string path = fmt::format("{}verdict-{}.json", testing::TempDir(), getpid());
    std::ofstream out(path);
    write_diagnosis_json(out, found, nullptr);
    out.close();
    criteria.baseline = diagnosis_from(load_json_file(path));
    fs::remove(path);
    return letters;
  }

  std::vector<Observation> seen;
  HealthCriteria criteria;
  ClusterDiagnosis found;

 private:
  int pid_ = 0;
  int files_ = 0;
};

TEST_F(Verdicts, ErrorsBetweenTheTablesOfOneLogCount) {
  for (const char* error :
       {"c: Test CUDA failure common.cu:1 'unknown error'\n",
        "srun: error: c: tasks 0-3: Exited with exit code 2\n", "srun: error: Node failure on c\n",
        "ssh: connect to host c port 22: No route to host\n"}) {
    std::string all;
    for (const std::string& pair : ring())
      all += pair.find('c') != std::string::npos ? error : log_of(pair);
    add(all);
    EXPECT_EQ(states(), "hhbhhh") << error;
    EXPECT_THAT(found.findings.at(0).evidence.at(0),
                testing::Not(testing::AnyOf(HasSubstr("unknown,"), HasSubstr("c: c:"))));
  }
}

TEST_F(Verdicts, AHostWhoseNetworkWasNotTestedIsNotJudged) {
  add_each_alone();
  add_ring([](auto&) {
    return "slurmstepd: error: *** STEP 1 ON a CANCELLED AT 1 DUE TO PREEMPTION\n";
  });
  EXPECT_EQ(states(), "hhnhhh");
  EXPECT_EQ(found.exit_status(), 2);
  add_each_alone();
  EXPECT_EQ(states(), "hhhhhh");
}

TEST_F(Verdicts, AHostWhoseOwnTestLeftNoWholeLogIsNotHealthy) {
  const std::string whole = log_of("c");
  const std::pair<std::string, const char*> logs_of_c[]{
      {whole, "hhhhhh"},
      {"", "hhnhhh"},
      {whole.substr(0, whole.find("# Out of bounds")), "hhnhhh"},
      {"ranksweep: cannot use the cuda back end: no GPU on c (no driver)\n", "hhshhh"}};
  for (const auto& [log, expected] : logs_of_c) {
    for (const char host : std::string("abdef")) add(log_of({host}));
    if (!log.empty()) add(log);
    add_ring({});
    EXPECT_EQ(states(), expected) << log;
  }
}

TEST_F(Verdicts, OneRunThatStopsDrainsAHostOnlyIfItNamesAFault) {
  const std::pair<const char*, const char*> endings[]{
      {"", "hhshhh"},
      {"slurmstepd: error: *** JOB 7 ON c CANCELLED AT 1 ***\n", "hhshhh"},
      {"c: Test CUDA failure common.cu:915 'out of memory'\n", "hhshhh"},
      {"c: Test CUDA failure common.cu:915 'uncorrectable ECC error encountered'\n", "hhbhhh"}};
  for (const auto& [ending, expected] : endings) {
    for (const char host : std::string("abdef")) add(log_of({host}));
    add(hung("c") + ending);
    EXPECT_EQ(states(), expected) << ending;
  }
}

TEST_F(Verdicts, CancelledJobsDrainNothing) {
  add_ring([&](const std::string& pair) {
    return hung(pair) + "slurmstepd: error: *** JOB 7 ON c CANCELLED AT 1 ***\n";
  });
  EXPECT_EQ(states(), "hhshhh");
}

TEST_F(Verdicts, AJobThatRunsOutOfTimeWithoutOutputIsAFinding) {
  add_ring({});
  add("slurmstepd: error: *** JOB 7 ON a CANCELLED AT 1 DUE TO TIME LIMIT ***\n");
  states();
  EXPECT_EQ(found.exit_status(), 1);
  EXPECT_THAT(found.exclude, testing::IsEmpty());
}

TEST_F(Verdicts, AHostThatLacksOneOfTwoPairTestsIsNotJudged) {
  add_ring({});
  for (const std::string& pair : ring()) {
    if (pair.find('c') == std::string::npos)
      add(replace_all(log_of(pair), "all_reduce_perf", "reduce_scatter_perf"));
  }
  EXPECT_EQ(states(), "hhnhhh");
}

TEST_F(Verdicts, HostsWhoseResultsWereNeverCheckedAreNamed) {
  for (const char host : std::string("abdef")) add(log_of({host}));
  add(replace_all(replace_all(log_of("c"), " 0\n# Out", " N/A\n# Out"), " 0 1", " N/A 1"));
  states();
  EXPECT_THAT(found.notes, testing::Contains(HasSubstr("No run of c checked its results")));
}

TEST_F(Verdicts, OneSlowSizeDrainsAHostOnlyIfItRepeats) {
  for (const int repeats : {1, 2}) {
    for (int repeat = 0; repeat < repeats; ++repeat) add_each_alone();
    for (Observation& run : seen) {
      const double rate = run.rates.at(1 << 30);
      run.rates.insert({{1 << 29, rate}, {1 << 28, rate}});
      if (run.ends[0].host == "c") run.rates[1 << 30] /= 2;
    }
    EXPECT_EQ(states(), repeats == 1 ? "hhshhh" : "hhbhhh");
  }
}

TEST_F(Verdicts, AFewFastHostsDrainTheRestOnlyIfTheGapIsWide) {
  for (const auto& [rate, expected] : {std::pair(77, "hhssss"), std::pair(25, "hhbbbb")}) {
    for (const char host : std::string("abcdef")) add(log_of({host}, host < 'c' ? 100 : rate));
    EXPECT_EQ(states(), expected);
  }
}

TEST_F(Verdicts, ALevelWhoseRunsShareAHostProvesNothing) {
  add_ring([&](const std::string& pair) { return log_of(replace_all(pair, "c", "C"), 50); });
  EXPECT_EQ(states(), "hhnhhh");

  const auto add_star = [&] {
    add_each_alone();
    for (const char host : std::string("bcdef")) add(log_of({'a', host}, 40));
  };
  add_star();
  EXPECT_EQ(states(), "nnnnnn");
  add_star();
  criteria.min_bandwidths.by_size[0] = 80;
  EXPECT_EQ(states(), "ssssss");
  EXPECT_THAT(found.findings.at(0).message, HasSubstr("All of these runs share a,"));
}

TEST_F(Verdicts, HostsThatListHalfOfTheirGpusAreNotJudged) {
  for (const char host : std::string("abCdEf")) add(log_of({host}));
  EXPECT_EQ(states(), "hhnhnh");
  EXPECT_THAT(found.host_status[2].reason.value_or(""),
              HasSubstr("list 2 GPUs, and other hosts list 4"));
  add_each_alone();
  for (const char* host : {"C", "E"}) add(log_of(host));
  EXPECT_EQ(states(), "hhhhhh");
}

TEST_F(Verdicts, ALargeJobMustKeepUpWithThePairs) {
  const auto states_at = [&](double rate) {
    add_ring({});
    add(log_of("abcde", rate));
    return states();
  };
  EXPECT_EQ(states_at(50), "hhhhhh");
  EXPECT_EQ(states_at(20), "sssssh");
  EXPECT_EQ(states_at(30), "nnnnnh");
  EXPECT_THAT(found.host_status[0].reason.value_or(""), HasSubstr("only 30% of its rate"));
  criteria.min_bandwidths.by_size[0] = 28;
  EXPECT_EQ(states_at(30), "hhhhhh");
}

TEST_F(Verdicts, SlowLinksThatCouldBeIslandsDrainNothing) {
  for (const std::string& pair : ring(16)) {
    const bool is_in_leaf = (pair[0] - 'a') / 4 == (pair[1] - 'a') / 4;
    for (int repeat = 0; repeat < 2; ++repeat) add(log_of(pair, is_in_leaf ? 100 : 78));
  }
  EXPECT_THAT(states(), testing::Not(HasSubstr("b")));
  EXPECT_EQ(found.exit_status(), 1);
}

TEST_F(Verdicts, ACopyOfARunIsNoRepeat) {
  for (const bool hangs : {false, true}) {
    for (const bool is_copy : {false, true}) {
      for (const std::string& pair : ring()) {
        const auto run = [&] {
          return pair != "cd" ? log_of(pair) : hangs ? hung(pair) : log_of(pair, 50);
        };
        const std::string first = run();
        add(first);
        add(is_copy ? first : run());
      }
      states();
      EXPECT_EQ(found.exclude.size(), is_copy ? 0 : 1) << hangs;
    }
  }
}

TEST_F(Verdicts, ASlowInPlaceRateCounts) {
  add_ring([&](const std::string& pair) { return log_of(pair, 100, 0.3); });
  EXPECT_EQ(states(), "hhbhhh");
}

TEST_F(Verdicts, PreemptionAndAMissingProgramSayNothingOfAHost) {
  add_ring({});
  add(hung("cd") + "slurmstepd: error: *** JOB 5 ON c CANCELLED AT 1 DUE TO PREEMPTION ***\n");
  add("slurmstepd: error: execve(): all_reduce_prf: No such file or directory\n"
      "srun: error: a: tasks 0-3: Exited with exit code 2\n");
  EXPECT_EQ(states(), "hhhhhh");
  add_ring({});
  add(hung("cd") + "slurmstepd: error: *** JOB 5 ON c CANCELLED AT 1 DUE TO TIME LIMIT ***\n");
  EXPECT_EQ(states(), "hhsshh");
  add_ring({});
  add(hung("cd") + "c: Test NCCL failure common.cu:1 'internal error'\n" +
      "slurmstepd: error: *** JOB 5 ON c CANCELLED AT 1 DUE TO PREEMPTION ***\n");
  EXPECT_EQ(states(), "hhsshh");
}

TEST_F(Verdicts, AHostRecoversOnlyInTheTestInWhichItWasBad) {
  add_ring([&](const std::string& pair) { return log_of(pair, 50); });
  EXPECT_EQ(night(), "hhbhhh");
  for (const char* host : {"a", "b"}) add(log_of(host));
  EXPECT_EQ(night(), "nn");
  add_each_alone();
  EXPECT_EQ(night(), "hhnhhh");
  EXPECT_THAT(found.changes->recovered, testing::IsEmpty());
  add_ring({});
  EXPECT_EQ(night(), "hhhhhh");
  EXPECT_THAT(found.changes->recovered, testing::ElementsAre("c"));
}

TEST_F(Verdicts, AHostNeedNotRepeatATestThatOnlyABadHostCanRun) {
  add_ring([&](const std::string& pair) { return hung(replace_all(pair, "c", "C")); });
  add("c: Test CUDA failure common.cu:1 'unknown error'\n");
  EXPECT_EQ(night(), "hhbhhh");
  add_ring({});
  EXPECT_EQ(night(), "hhhhhh");
  EXPECT_THAT(found.changes->recovered, testing::ElementsAre("c"));
}

TEST_F(Verdicts, HostsThatSlowDownUnderAnotherModelNameAreNotHealthy) {
  add_each_alone();
  EXPECT_EQ(night(), "hhhhhh");
  for (const char host : std::string("abcd")) add(log_of({host}));
  for (const char host : std::string("ef"))
    add(replace_all(log_of({host}, 10), "] GPU", "] Graphics Device"));
  EXPECT_EQ(night(), "hhhhnn");
}

TEST_F(Verdicts, TheNodeOfAPodMayBeNamedBeforeItsRun) {
  add("# Pod a is on node n1\n" + log_of("a") + "# Pod a is on node n2\n" + log_of("a"));
  ASSERT_EQ(seen.size(), 2U);
  EXPECT_EQ(seen[0].ends[0].node + seen[1].ends[0].node, "n1n2");
}

TEST_F(Verdicts, AReferenceRateOutlastsANightWithoutItsTest) {
  add_ring({});
  night();
  add_each_alone();
  EXPECT_EQ(night(), "nnnnnn") << "the tests between hosts went missing";
  add_ring({}, 50);
  EXPECT_EQ(night(), "ssssss");
}

}  // namespace
}  // namespace ranksweep
