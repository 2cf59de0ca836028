// A default sweep spreads its samples over launches or passes, and its verdicts then hold.
#include <random>

#include "core/pairing.hpp"
#include "launcher/sweep/result_collector.hpp"
#include "tests/launcher/fake_executor.hpp"

namespace ranksweep {
namespace {

using testing::ElementsAre;

class Spreading : public FakeSweeps {
 protected:
  void run(Spread spread) {
    spec.spread = spread;
    Sweep sweep(spec, executor, console);
    sweep.run();
    results = sweep.results();
  }

  /// Of the variant "bad", by size.
  std::vector<std::size_t> repeats() const {
    return {repeats_of(results.rows[1]), repeats_of(results.rows[4]), repeats_of(results.rows[7])};
  }
};

TEST_F(Spreading, OnlyACaseWhoseWinnerIsOpenGetsFurtherLaunches) {
  executor.time_us = [](const Call& call) {
    if (call.variant != "bad") return 10.0;
    // A clear lead, a close tie, and the lead in every other launch.
    return call.size == 1 ? 9.0 : call.size == 2 ? 10.0 : 9.0 + 2 * double(call.job % 2);
  };
  run(Spread::launches);
  EXPECT_THAT(repeats(), ElementsAre(3, 3, 6));
  EXPECT_TRUE(results.complete);
  EXPECT_EQ(results.rows[1].standing, Standing::fastest);
  EXPECT_EQ(results.rows[7].standing, Standing::tied);
  EXPECT_FALSE(results.rows[7].is_within_launch());
}

TEST_F(Spreading, LaterLaunchesKeepTheBatchAndShortenTheCheck) {
  run(Spread::launches);
  EXPECT_FALSE(executor.jobs.at(0).cases[0].variants[0].has_passed);
  EXPECT_TRUE(executor.jobs.at(2).cases[0].variants[0].has_passed);
  EXPECT_EQ(executor.jobs.at(2).cases[0].variants[0].batch, 1);
}

TEST_F(Spreading, LaunchesThatWereAskedForEachHaveTheWholeTimeAndTheWholeCheck) {
  spec.launches = 4;
  spec.repeats_whole_check = true;
  run(Spread::none);
  EXPECT_THAT(repeats(), ElementsAre(4, 4, 4));
  EXPECT_EQ(executor.jobs.at(3).time_shares, 1);
  EXPECT_FALSE(executor.jobs.at(3).cases[0].variants[0].has_passed);
}

TEST_F(Spreading, PassesAreOneJobAndOneLaunch) {
  run(Spread::passes);
  EXPECT_EQ(executor.jobs.size(), 1);
  ASSERT_EQ(results.rows[0].launches.size(), 1);
  EXPECT_THAT(results.rows[0].launches[0].passes, ElementsAre(3, 3, 3));
  EXPECT_TRUE(results.rows[0].is_within_launch());
}

TEST_F(Spreading, AFaultInALaterPassCostsOneRowAndTheOthersGetTheirPasses) {
  executor.ending = [calls = 0](const Call& call) mutable {
    const bool strikes = call.variant == "bad" && call.size == 2 && ++calls == 2;
    return strikes ? JobEnd::Kind::fault : JobEnd::Kind::done;
  };
  run(Spread::passes);
  EXPECT_EQ(statuses(), "ooo ofo ooo");
  EXPECT_EQ(results.rows[4].message, "in pass 2: planted");
  EXPECT_THAT(repeats(), ElementsAre(3, 1, 3));
  EXPECT_EQ(repeats_of(results.rows[5]), 3);
  EXPECT_TRUE(results.complete);
}

/// One case of a default sweep. Each variant's time varies by `variation` from launch to launch,
/// and the last variant is `lead` times as fast as the others.
std::vector<Row> simulated_case(std::mt19937& random, std::size_t variants, double variation,
                                double lead) {
  std::lognormal_distribution between_launches(0.0, variation);
  std::lognormal_distribution within_launch(0.0, 0.005);
  std::vector<Row> rows(variants);
  for (std::size_t i = 0; i < variants; ++i) rows[i].variant.name = std::to_string(i);
  const SweepSpec spec{.spread = Spread::launches};
  while (lacks_repeats(rows[0], repeats_due_for(rows, spec))) {
    for (Row& row : rows) {
      const double us = between_launches(random) / (&row == &rows.back() ? lead : 1);
      const std::vector samples{us * within_launch(random), us * within_launch(random)};
      add_launch(row, {{.status = Status::ok, .check = Check::passed}, {{}, 1, samples}}, {});
    }
    if (rows[0].launches.size() >= fewest_launches) compare_variants(rows);
  }
  return rows;
}

/// The share of simulated cases for which `holds` is true.
double share(const char* name, std::size_t variants, double variation, double lead,
             const std::function<bool(const std::vector<Row>&)>& holds) {
  const int cases = variants == 2 ? 1500 : 300;
  std::mt19937 random(23);
  int count = 0;
  for (int i = 0; i < cases; ++i) count += holds(simulated_case(random, variants, variation, lead));
  const double found = count / double(cases);
  testing::Test::RecordProperty(fmt::format("{}_{}_{}_{}", name, variants, variation, lead),
                                fmt::format("{:.3f}", found));
  return found;
}

TEST(Simulation, TheIntervalsOfADefaultSweepCoverTheTrueSpeedup) {
  for (const double variation : {0.01, 0.05, 0.2}) {
    for (const double lead : {1.0, 1.1, 2.0}) {
      const auto covers = [&](const std::vector<Row>& rows) {
        return rows.back().speedup.value().low <= lead && lead <= rows.back().speedup.value().high;
      };
      EXPECT_GE(share("covered", 2, variation, lead, covers), 0.92) << variation << " " << lead;
    }
  }
}

TEST(Simulation, EqualVariantsSeldomHaveAWinnerOrALoser) {
  const auto is_untied = [](const std::vector<Row>& rows) {
    return std::ranges::count(rows, Standing::slower, &Row::standing) > 0;
  };
  for (const std::size_t variants : {2U, 3U, 5U, 8U}) {
    for (const double variation : {0.01, 0.2})
      EXPECT_LT(share("untied", variants, variation, 1, is_untied), 0.07)
          << variants << " " << variation;
  }
}

TEST(Simulation, ATrueLeadIsNamed) {
  const auto wins = [](const auto& rows) { return rows.back().standing == Standing::fastest; };
  for (const std::size_t variants : {2U, 8U})
    EXPECT_GE(share("named", variants, 0.01, 1.1, wins), 0.9);
}

}  // namespace
}  // namespace ranksweep
