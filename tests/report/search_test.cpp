// The search of `tune`, on candidates whose times are known.
#include "analysis/tune/search.hpp"

#include <gmock/gmock.h>

#include <bit>
#include <random>

#include <fmt/format.h>

namespace ranksweep {
namespace {

struct PlantedField {
  /// From 1 KiB to 4 MiB, for so many configurations of one variant beside the reference.
  explicit PlantedField(std::size_t configurations) {
    problem.subject = {"planted", "host", 2, {}, "bytes"};
    for (std::int64_t size = 1 << 10; size <= 4 << 20; size *= 2) problem.sizes.push_back(size);
    for (std::size_t i = 0; i <= configurations; ++i) {
      Candidate& candidate = problem.candidates.emplace_back();
      candidate.id.name = i == 0 ? "library" : "kernel";
      if (i > 0) candidate.id.tunables.set("c", std::int64_t(i));
      candidate.runs_at.assign(problem.sizes.size(), true);
    }
  }

  Tuning tune() {
    Tuning tuning;
    const auto run = [&](const std::vector<Trial>& trials, Effort effort, const std::string&) {
      TrialTimings timings;
      launches += launches_of(effort);
      for (const auto& [size, candidates] : trials) {
        std::vector<Timing>& own = timings.emplace_back();
        // Each trial meets the machine in another mood.
        const double drift = std::uniform_real_distribution(1.0, 2.0)(random);
        for (const std::size_t candidate : candidates)
          own.push_back(timing_of(candidate, size, effort, drift));
      }
      return timings;
    };
    const auto accepts = [&](std::size_t candidate, SizeRange range) {
      return std::ranges::none_of(probe_sizes(range), std::bind_front(skip_if, candidate));
    };
    is_whole = search_rules(problem, {run, is_late, accepts}, tuning);
    return tuning;
  }

  int launches_of(Effort effort) const { return effort == Effort::confirm ? confirming : 1; }

  Timing timing_of(std::size_t candidate, std::int64_t size, Effort effort, double drift) {
    Timing timing{
        skip_if(candidate, size) ? Status::skipped : status(candidate, size, effort),
        effort != Effort::screen && has_check(candidate, size) ? Check::passed : Check::unchecked};
    for (int launch = 0; timing.status == Status::ok && launch < launches_of(effort); ++launch) {
      ++runs;
      const double error =
          std::normal_distribution()(random) * noise * (effort == Effort::screen ? 3 : 1);
      timing.latency_us.push_back(time(candidate, double(size)) * drift * (1 + error));
    }
    return timing;
  }

  TuningProblem problem;
  std::function<double(std::size_t, double)> time;
  std::function<Status(std::size_t, std::int64_t, Effort)> status = [](auto...) {
    return Status::ok;
  };
  std::function<bool(std::size_t, std::int64_t)> skip_if = [](auto...) { return false; };
  std::function<bool(std::size_t, std::int64_t)> has_check = [](auto...) { return true; };
  std::function<bool()> is_late = [] { return false; };
  double noise = 0;
  std::mt19937 random{1};
  int confirming = 3;
  std::size_t runs = 0;
  int launches = 0;
  bool is_whole = false;
};

std::size_t number_of(const TuningRule& rule) {
  return rule.variant == "library" ? 0 : std::stoul(rule.name.substr(rule.name.find('=') + 1));
}

std::vector<std::string> ranges_of(const Tuning& tuning) {
  std::vector<std::string> ranges;
  for (const TuningRule& rule : tuning.rules)
    ranges.push_back(fmt::format("c{} {}-{}", number_of(rule), rule.from, rule.to));
  return ranges;
}

TEST(Search, ComesCloseToTheBestOfManyInFewRuns) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    PlantedField field(63);
    field.random.seed(seed);
    field.noise = 0.005;
    std::vector<std::pair<double, double>> lines(64);
    for (auto& [start, slope] : lines) {
      start = std::uniform_real_distribution(5.0, 20.0)(field.random);
      slope = std::uniform_real_distribution(1e-4, 4e-4)(field.random);
    }
    field.time = [&](std::size_t candidate, double size) {
      return lines[candidate].first + lines[candidate].second * size;
    };
    const Tuning tuning = field.tune();
    ASSERT_THAT(tuning.rules.size(), testing::AllOf(testing::Ge(1), testing::Le(5)));
    EXPECT_EQ(tuning.rules.front().from, 1 << 10);
    EXPECT_EQ(tuning.rules.back().to, 4 << 20);
    std::vector<double> losses;
    for (std::int64_t size = 1 << 10; size <= 4 << 20; size += size / 5) {
      const auto holds = [&](const TuningRule& rule) {
        return rule.from <= size && size <= rule.to;
      };
      ASSERT_EQ(std::ranges::count_if(tuning.rules, holds), 1);
      double best = HUGE_VAL;
      for (std::size_t candidate = 0; candidate < 64; ++candidate)
        best = std::min(best, field.time(candidate, double(size)));
      losses.push_back(
          field.time(number_of(*std::ranges::find_if(tuning.rules, holds)), double(size)) / best);
    }
    EXPECT_LT(estimate_geometric_mean(losses).value, 1.02) << seed;
    EXPECT_LT(field.runs, 64 * field.problem.sizes.size()) << seed;
  }
}

TEST(Search, AWinnerCanOwnTwoBandsWhoseEndsLieBetweenTheSizes) {
  PlantedField field(1);
  field.time = [](std::size_t candidate, double size) {
    return candidate == 0 ? 10.0 : size > 20'000 && size < 400'000 ? 5.0 : 20.0;
  };
  const Tuning tuning = field.tune();
  EXPECT_THAT(ranges_of(tuning),
              testing::ElementsAre("c0 1024-20479", "c1 20480-393216", "c0 393217-4194304"));
  EXPECT_NEAR(*tuning.rules.at(1).speedup, 2, 1e-9);
}

TEST(Search, KeepsTheReferenceAmongEquals) {
  unsigned kept = 0;
  for (unsigned seed = 0; seed < 20; ++seed) {
    PlantedField field(12);
    field.random.seed(seed);
    field.noise = 0.01;
    field.time = [](auto...) { return 10.0; };
    kept += ranges_of(field.tune()) == std::vector<std::string>{"c0 1024-4194304"} ? 1 : 0;
  }
  EXPECT_GE(kept, 19);
}

/// In how many of 100 tunings one rule gives all sizes to `expected`. The reference is slow, and
/// the configuration c3 is faster than the other four by `gain`.
int tunings_that_choose(std::size_t expected, double gain, double noise, int confirming = 3) {
  int count = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    PlantedField field(5);
    field.random.seed(seed);
    field.problem.sizes.resize(5);
    field.noise = noise;
    field.confirming = confirming;
    field.time = [&](std::size_t candidate, double) {
      return candidate == 0 ? 100 : candidate == 3 ? 10 / (1 + gain) : 10;
    };
    const Tuning tuning = field.tune();
    count += tuning.rules.size() == 1 && number_of(tuning.rules[0]) == expected ? 1 : 0;
  }
  return count;
}

TEST(Search, KeepsTheDefaultOfATunableThatDoesNothing) {
  for (const double noise : {0.005, 0.02, 0.06}) {
    EXPECT_GE(tunings_that_choose(1, 0, noise), 93) << noise;
    EXPECT_GE(tunings_that_choose(1, 0, noise, 1), 93) << noise;
  }
}

TEST(Search, FindsAGainOfAFewPercent) {
  EXPECT_GE(tunings_that_choose(3, 0.03, 0.01), 95);
  EXPECT_GE(tunings_that_choose(3, 0.05, 0.02), 90);
  EXPECT_GE(tunings_that_choose(3, 0.05, 0.02, 1), 85);
}

TEST(Search, SpendsNoFurtherLaunchOnAClearGainOrOnNone) {
  for (const double time : {5.0, 9.5, 10.0}) {
    PlantedField field(1);
    field.noise = 0.001;
    field.time = [&](std::size_t candidate, double) { return candidate == 0 ? 10 : time; };
    EXPECT_EQ(number_of(field.tune().rules.at(0)), time < 10 ? 1 : 0);
    EXPECT_EQ(field.launches, 1 + 3);
  }
}

TEST(Search, PrefersAnyCheckedCandidateToAnUncheckedOne) {
  // With 20, screening puts the checked one last, and it would never be raced.
  for (const std::size_t count : {1U, 20U}) {
    PlantedField field(count);
    field.problem.candidates.back().id.name = "checked";
    field.time = [&](std::size_t candidate, double) { return candidate == count ? 40.0 : 10.0; };
    field.has_check = [&](std::size_t candidate, std::int64_t) { return candidate == count; };
    const Tuning tuning = field.tune();
    ASSERT_EQ(tuning.rules.size(), 1);
    EXPECT_EQ(tuning.rules[0].variant, "checked");
    EXPECT_EQ(tuning.rules[0].check, Check::passed);
    EXPECT_EQ(tuning.rules[0].gives_away, 0);
    EXPECT_THAT(tuning.notes, testing::ElementsAre(testing::HasSubstr("left out as unchecked")));
  }
}

TEST(Search, TakesAnUncheckedOneIfTheCheckedOneBreaks) {
  PlantedField field(1);
  field.time = [](auto...) { return 10.0; };
  field.has_check = [](std::size_t candidate, std::int64_t) { return candidate == 1; };
  field.status = [](std::size_t candidate, std::int64_t size, Effort effort) {
    return candidate == 1 && size == 4096 && effort == Effort::confirm ? Status::wrong : Status::ok;
  };
  const Tuning tuning = field.tune();
  EXPECT_THAT(ranges_of(tuning), testing::ElementsAre("c0 1024-4194304"));
  EXPECT_EQ(tuning.rules.at(0).check, Check::unchecked);
}

TEST(Search, ChecksAChosenCandidateWhereItIsSlowToo) {
  PlantedField field(9);
  field.time = [](std::size_t candidate, double size) {
    return candidate == 0 ? 200 : size == 4 << 20 ? 900 : 20 + 30 * double(candidate);
  };
  field.status = [](std::size_t candidate, std::int64_t size, Effort effort) {
    const bool is_wrong = candidate > 0 && candidate < 4 && size == 4 << 20;
    return is_wrong && effort != Effort::screen ? Status::wrong : Status::ok;
  };
  const Tuning tuning = field.tune();
  EXPECT_EQ(number_of(tuning.rules.at(0)), 4);
  EXPECT_EQ(tuning.lost.size(), 3);
}

TEST(Search, LeavesASizeAtWhichNothingRunsWithoutARule) {
  for (const std::size_t above : {0U, 1U}) {
    PlantedField field(1);
    field.time = [&](std::size_t candidate, double size) {
      return candidate == (size > 4096 ? above : 0) ? 5.0 : 10.0;
    };
    field.status = [](std::size_t, std::int64_t size, Effort) {
      return size == 4096 ? Status::skipped : Status::ok;
    };
    EXPECT_THAT(ranges_of(field.tune()),
                testing::ElementsAre("c0 1024-2048", fmt::format("c{} 8192-4194304", above)));
  }
}

TEST(Search, GivesTheSizesThatSkipIfRefusesToTheReferenceOrToNobody) {
  PlantedField field(1);
  field.problem.sizes.resize(3);
  field.time = [](std::size_t candidate, double) { return candidate == 0 ? 10.0 : 5.0; };
  field.skip_if = [](std::size_t candidate, std::int64_t size) {
    return candidate == 1 ? size % 64 != 0 : size > 3000 && size < 4000;
  };
  const Tuning tuning = field.tune();
  EXPECT_THAT(ranges_of(tuning),
              testing::ElementsAre("c1 1024-1024", "c0 1025-2047", "c1 2048-2048", "c1 4096-4096"));
  EXPECT_EQ(tuning.rules.at(1).gives_away, 0);
  EXPECT_EQ(tuning.rules.at(1).check, Check::passed);
}

TEST(Search, NoRuleCoversASizeThatTheRanksSkippedAtACrossover) {
  PlantedField field(2);
  field.problem.sizes.resize(2);
  field.time = [](std::size_t candidate, double size) {
    return candidate == 0 ? 30.0 : candidate == (size < 1500 ? 1U : 2U) ? 5.0 : 10.0;
  };
  field.status = [](std::size_t candidate, std::int64_t size, Effort) {
    return candidate == 0 || std::has_single_bit(std::uint64_t(size)) ? Status::ok
                                                                      : Status::skipped;
  };
  EXPECT_THAT(ranges_of(field.tune()),
              testing::ElementsAre("c1 1024-1024", "c0 1025-2047", "c2 2048-2048"));
}

TEST(Search, NoRuleReachesIntoSizesWhereItsCandidateIsUnchecked) {
  for (const std::size_t fast : {0U, 1U}) {
    PlantedField field(1);
    field.problem.sizes.resize(2);
    field.time = [&](std::size_t candidate, double) { return candidate == fast ? 5.0 : 20.0; };
    field.has_check = [&](std::size_t own, std::int64_t size) {
      return own != fast || size == 1024;
    };
    EXPECT_THAT(ranges_of(field.tune()),
                testing::ElementsAre(fmt::format("c{} 1024-1024", fast),
                                     fmt::format("c{} 1025-2048", 1 - fast)));
  }
}

TEST(Search, TheBestOfTheOthersStandsInBetweenTheSizes) {
  for (const auto& [us, between] : {std::pair(10.0, "c2 1025-2047"), {38.0, "c0 1025-2047"}}) {
    PlantedField field(2);
    field.problem.sizes.resize(2);
    field.problem.candidates[2].id.name = "any";
    field.time = [us = us](std::size_t own, double) { return own == 0 ? 40 : own == 1 ? 5 : us; };
    field.skip_if = [](std::size_t own, std::int64_t size) { return own == 1 && size % 1024 != 0; };
    EXPECT_THAT(ranges_of(field.tune()),
                testing::ElementsAre("c1 1024-1024", between, "c1 2048-2048"));
  }
}

TEST(Search, ACrossoverAgainstOneThatCannotRunWinsNothing) {
  PlantedField field(2);
  field.problem.sizes.resize(2);
  field.time = [](std::size_t own, double size) {
    return own == 0 ? 200.0 : own == (size < 2048 ? 1U : 2U) ? 50.0 : 800.0;
  };
  field.skip_if = [](std::size_t own, std::int64_t size) { return own == 1 && size % 1024 != 0; };
  EXPECT_THAT(ranges_of(field.tune()),
              testing::ElementsAre("c1 1024-1024", "c0 1025-2047", "c2 2048-2048"));
}

TEST(Search, NeverPicksOneThatBrokeAtAnySize) {
  PlantedField field(20);
  field.time = [](std::size_t candidate, double size) {
    return candidate == 0 ? 50 : double(candidate) * (size < 100'000 ? 1 : 100);
  };
  field.status = [](std::size_t candidate, std::int64_t size, Effort effort) {
    // The last is wrong only between the sizes, where a crossover is sought.
    if (candidate == 9 && !std::has_single_bit(std::uint64_t(size))) return Status::wrong;
    if (candidate == 8 && effort == Effort::confirm) return Status::timeout;
    return candidate > 0 && candidate < 8 && effort != Effort::screen ? Status::wrong : Status::ok;
  };
  const Tuning tuning = field.tune();
  EXPECT_THAT(ranges_of(tuning), testing::ElementsAre("c10 1024-98304", "c0 98305-4194304"));
  EXPECT_EQ(tuning.lost.size(), 9);
}

TEST(Search, KeepsARuleWithinTheSizesThatItsCandidateTakes) {
  PlantedField field(1);
  field.time = [](std::size_t candidate, double) { return candidate == 0 ? 10.0 : 5.0; };
  field.status = [](std::size_t candidate, std::int64_t size, Effort) {
    return candidate == 1 && size > 256 << 10 ? Status::skipped : Status::ok;
  };
  EXPECT_THAT(ranges_of(field.tune()), testing::ElementsAre("c1 1024-262144", "c0 262145-4194304"));
}

TEST(Search, StillConfirmsRulesWhenItIsLate) {
  PlantedField field(200);
  field.time = [](std::size_t candidate, double) { return 300.0 - double(candidate); };
  field.is_late = [] { return true; };
  const Tuning tuning = field.tune();
  EXPECT_FALSE(field.is_whole);
  EXPECT_GT(*tuning.rules.at(0).speedup, 1.25);
  EXPECT_THAT(tuning.notes.at(0), testing::EndsWith("129 candidates were not tried"));
}

TEST(Bands, AreMoreThanTheLimitOnlyIfTheyMustBe) {
  const double no = HUGE_VAL;
  EXPECT_EQ(cheapest_bands({{0, 1}, {1, 0}, {0, 1}}, 0.1, 5).size(), 3);
  EXPECT_EQ(cheapest_bands({{0, 1}, {1, 0}, {0, 1}}, 0.6, 5).size(), 1);
  EXPECT_EQ(cheapest_bands({{0, 1}, {1, 0}, {0, 1}}, 0.1, 2).size(), 1);
  EXPECT_EQ(cheapest_bands({{0, no}, {no, 0}, {0, no}}, 0.1, 1).size(), 3);
  EXPECT_THAT(sizes_between(3, 4), testing::IsEmpty());
  EXPECT_THAT(sizes_between(0, 4), testing::ElementsAre(1, 2, 3));
}

TEST(Bands, ProbesStayWithinTheirRange) {
  EXPECT_THAT(probe_sizes({-2, 1}), testing::ElementsAre(-2, -1, 0, 1));
  const std::set<std::int64_t> probes = probe_sizes({(1 << 20) + 1, (2 << 20) - 1});
  EXPECT_EQ(*probes.begin(), (1 << 20) + 1);
  EXPECT_EQ(*probes.rbegin(), (2 << 20) - 1);
  EXPECT_TRUE(probes.contains(3 << 19));
  EXPECT_LT(probes.size(), 300);
}

}  // namespace
}  // namespace ranksweep
