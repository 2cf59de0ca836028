#include "core/pairing.hpp"

#include <random>

#include <gmock/gmock.h>

#include "core/summary.hpp"

namespace ranksweep {
namespace {

using enum Standing;
using testing::ElementsAre;
using Samples = std::vector<double>;
constexpr std::nullopt_t none = std::nullopt;

Row sampled(const std::string& variant, const std::vector<Samples>& launches) {
  Row row{{.variant = VariantId::from_text(variant)}};
  for (const Samples& samples : launches) {
    add_launch(row, {{.status = Status::ok, .check = Check::passed}, {{}, 1, samples}}, {});
  }
  return row;
}

Row steady(const std::string& variant, double time, std::size_t launches = 1) {
  return sampled(variant, std::vector(launches, Samples(8, time)));
}

std::vector<std::optional<Standing>> standings(std::vector<Row> rows) {
  compare_variants(rows);
  std::vector<std::optional<Standing>> found(rows.size());
  std::ranges::transform(rows, found.begin(), &Row::standing);
  return found;
}

TEST(Standings, AWildReferenceDoesNotBlurTheOthers) {
  const Row wild = sampled("wild", {Samples(8, 20), Samples(8, 900), Samples(8, 30)});
  EXPECT_THAT(standings({wild, steady("a", 10.5, 3), steady("b", 10, 3)}),
              ElementsAre(slower, slower, fastest));
}

TEST(Standings, ADisturbedRowDoesNotHandTheLeadOn) {
  // The wild row beats the first in most rounds, and the last beats the wild one.
  const std::vector<std::optional<Standing>> found =
      standings({sampled("a", {{10, 10, 10, 100, 100}}), sampled("wild", {{90, 90, 9, 90, 90}}),
                 sampled("far", {{80, 80, 80, 80, 150}})});
  EXPECT_THAT(found, ElementsAre(tied, tied, testing::Ne(tied)));
}

TEST(Standings, ATieHoldsOnlyWhatIsClose) {
  const Row a = sampled("a", {{10, 11, 10}});
  const Row b = sampled("b", {{11, 10, 10}});
  EXPECT_THAT(
      standings({a, b, sampled("far", {{170, 160, 165}}), sampled("wild", {{15, 170, 2000}})}),
      ElementsAre(tied, tied, slower, behind));
}

TEST(Standings, FewSamplesProveALargeDifferenceButOneProvesNothing) {
  EXPECT_THAT(standings({sampled("a", {{25, 26}}), sampled("b", {{10, 10.1}})}),
              ElementsAre(slower, fastest));
  EXPECT_THAT(standings({sampled("a", {{25}}), sampled("b", {{10}})}), ElementsAre(behind, ahead));
}

TEST(Standings, WithinALaunchOnlyAGrossLeadWins) {
  for (const std::size_t launches : {1U, 2U}) {
    const Row quick = steady("quick", 10, launches);
    EXPECT_THAT(standings({quick, steady("b", 11, launches)}), ElementsAre(tied, tied));
    EXPECT_THAT(standings({quick, steady("b", 14, launches)}), ElementsAre(ahead, behind));
    EXPECT_THAT(standings({quick, steady("b", 16, launches)}), ElementsAre(fastest, slower));
  }
}

TEST(Standings, ARowThatWasSkippedEarlyProvesNothing) {
  const Row slower_later = sampled("b", {Samples(8, 50), Samples(8, 200), Samples(8, 200)});
  EXPECT_THAT(standings({steady("a", 100), slower_later}), ElementsAre(ahead, behind));
}

TEST(Standings, AGrossLeadInEveryLaunchNeedsNoTest) {
  EXPECT_THAT(standings({steady("a", 1, 3), sampled("b", {{2}, {60}, {4}})}),
              ElementsAre(fastest, slower));
}

TEST(Standings, EqualVariantsSeldomHaveAWinner) {
  std::mt19937 random(5);
  std::lognormal_distribution noise(0.0, 0.03);
  for (const auto& [launches, count] : {std::pair(1U, 2U), {1, 5}, {1, 12}, {3, 4}}) {
    int winners = 0;
    for (int trial = 0; trial < 300; ++trial) {
      std::vector<Row> rows;
      for (const char* name : {"a", "b"}) {
        std::vector<Samples> samples(launches, Samples(count));
        for (Samples& launch : samples)
          std::ranges::generate(launch, [&] { return noise(random); });
        rows.push_back(sampled(name, samples));
      }
      winners += static_cast<int>(std::ranges::count(standings(rows), fastest));
    }
    EXPECT_LE(winners, 25) << launches << " launches of " << count;
  }
}

TEST(Standings, ABadReferenceLeavesTheOthersTheirContest) {
  std::vector<Row> rows{steady("reference", 1), steady("a", 4), steady("b", 2)};
  rows[0].check = Check::unchecked;
  EXPECT_THAT(standings(rows), ElementsAre(none, slower, fastest));
  rows[0].check = Check::passed;
  for (const Status status : {Status::wrong, Status::failed, Status::skipped}) {
    rows[0].status = status;
    EXPECT_THAT(standings(rows), ElementsAre(none, slower, fastest));
  }
}

TEST(Standings, AControlRowIsNoRivalOfItsTwin) {
  EXPECT_THAT(standings({steady("a", 1), steady("a#2", 1), steady("b", 2)}),
              ElementsAre(fastest, none, slower));
  EXPECT_THAT(standings({steady("try#1", 2), steady("try#2", 1)}), ElementsAre(slower, fastest));
}

TEST(Standings, APartIsNeitherRivalNorReference) {
  std::vector<Row> rows{steady("matmul", 1), steady("serial", 4), steady("fused", 2)};
  rows[0].is_part = true;
  EXPECT_THAT(standings(rows), ElementsAre(none, slower, fastest));
  compare_variants(rows);
  EXPECT_FALSE(rows[0].speedup || rows[1].speedup);
  EXPECT_EQ(rows[2].speedup.value().over, "serial");
}

TEST(Pairing, UsesTheLaunchesThatBothHave) {
  const Row reference = sampled("a", {{4, 4}, {4, 4}, {400, 400}});
  EXPECT_EQ(paired_speedup(sampled("b", {{2, 2}, {2, 2}}), reference).value().ratio, 2);
  EXPECT_EQ(paired_speedup(sampled("again", {{1, 1, 1}}), reference).value().ratio, 4);
}

TEST(Pairing, ARowWithThreeLaunchesHasNoIntervalFromFewer) {
  EXPECT_FALSE(paired_speedup(steady("b", 1, 3), steady("a", 2, 2)).value().low);
  EXPECT_TRUE(paired_speedup(steady("b", 1, 2), steady("a", 2, 3)).value().low);
}

TEST(Pairing, ThePassesOfALaunchSetItsIntervals) {
  std::vector<Row> rows{sampled("a", {{8, 8, 8, 8, 8, 8}}), sampled("b", {{1, 1, 2, 2, 4, 4}})};
  for (Row& row : rows) row.launches[0].passes = {2, 2, 2};
  compare_variants(rows);
  EXPECT_NEAR(rows[1].median_interval_us.value().high, 2 * 5.5950, 1e-3);
  EXPECT_NEAR(rows[1].speedup.value().low.value(), 4 / 5.5950, 1e-4);
  EXPECT_TRUE(rows[1].is_within_launch());
}

TEST(Pairing, FromThreeLaunchesOnTheMediansIntervalComesFromThem) {
  std::vector<Row> rows{sampled("a", {Samples(50, 1), Samples(50, 2), Samples(50, 4)})};
  compare_variants(rows);
  // 2 to the power of 4.3027 / sqrt(3), on either side.
  EXPECT_NEAR(rows[0].median_interval_us.value().high, 2 * 5.5950, 1e-3);
  EXPECT_NEAR(rows[0].median_interval_us.value().low, 2 / 5.5950, 1e-4);
}

}  // namespace
}  // namespace ranksweep
