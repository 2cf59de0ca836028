#include "worker/resources/groups.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "worker/protocol/matching.hpp"

namespace ranksweep {
namespace {

TEST(Partition, AJoinChainsGroupsThatShareARank) {
  const Partition pairs = partition_by(std::vector{7, 7, 3, 3, 5, 5, 1, 1});
  EXPECT_THAT(pairs, testing::ElementsAre(0, 0, 2, 2, 4, 4, 6, 6));
  EXPECT_EQ(joined(pairs, pairs), pairs);
  const Partition shifted{0, 1, 2, 3, 3, 1, 6, 7};
  EXPECT_THAT(joined(pairs, shifted), testing::ElementsAre(0, 0, 0, 0, 0, 0, 6, 6));
  EXPECT_EQ(joined(shifted, pairs), joined(pairs, shifted));
}

TEST(Partition, PlacesAreCountedAmongTheRanksGiven) {
  const Partition hosts{0, 1, 0, 1, 0, 1};
  const std::vector<Place> places = places_of(std::vector{1, 2, 5}, hosts);
  EXPECT_THAT(places, testing::ElementsAre(testing::FieldsAre(0, 0, 0), testing::FieldsAre(1, 0, 1),
                                           testing::FieldsAre(2, 1, 0)));
}

/// Rounds of random transfers, in each of which a rank has one exchange or none.
std::vector<Schedule> fitting_schedules(std::mt19937& random, int ranks) {
  std::vector<Schedule> all(std::size_t(ranks), {.groups = {"0-" + std::to_string(ranks - 1)}});
  std::uniform_int_distribution<int> any_rank(0, ranks - 1);
  for (int round = 0; round < 4; ++round) {
    std::map<int, std::vector<SyncPoint>> steps;
    for (int transfer = 0; transfer < 4; ++transfer) {
      const int sender = any_rank(random);
      const int receiver = (sender + 1 + any_rank(random) % (ranks - 1)) % ranks;
      const SyncPoint point{0, std::to_string(random() % 3), sender, receiver};
      for (const int rank : {sender, receiver}) steps[rank].push_back(point);
    }
    for (auto& [rank, step] : steps) all[std::size_t(rank)].steps.push_back(std::move(step));
  }
  for (Schedule& schedule : all) schedule.steps.push_back({{0, "the end"}});
  return all;
}

TEST(Matching, FindsAnyChangedOrMissingTransferAndNothingElse) {
  std::mt19937 random(11);
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<Schedule> all = fitting_schedules(random, 2 + trial % 7);
    ASSERT_EQ(find_mismatch(all), "");

    auto& steps =
        std::ranges::max_element(all, {}, [](auto& own) { return own.steps.size(); })->steps;
    const auto step = steps.begin() + std::ptrdiff_t(random() % (steps.size() - 1));
    const SyncPoint spoilt = step->back();
    step->back().what = "more";
    const std::string message = find_mismatch(all);
    ASSERT_THAT(message, testing::HasSubstr("more"));
    ASSERT_THAT(message, testing::HasSubstr("rank " + std::to_string(spoilt.sender)));
    steps.erase(step);
    ASSERT_NE(find_mismatch(all), "");
  }
}

}  // namespace
}  // namespace ranksweep
