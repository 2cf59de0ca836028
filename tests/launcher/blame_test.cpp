#include "launcher/jobs/blame.hpp"

#include <gmock/gmock.h>

namespace ranksweep {
namespace {

using testing::HasSubstr;

/// Three ranks, all in the same call.
class Hang : public testing::Test {
 protected:
  RankState& state(std::size_t rank) { return states_.at(rank); }

  Blame diagnosis(std::optional<std::size_t> silent = {}) const {
    std::vector<RankView> ranks(states_.size());
    for (std::size_t rank = 0; rank < ranks.size(); ++rank)
      ranks[rank] = {states_[rank], rank == silent};
    return blame_hang(ranks).value_or(Blame{-1, {}, "none"});
  }

 private:
  static RankState in_a_call() {
    RankState state{};
    state.sync_points = 5;
    state.is_in_call = true;
    return state;
  }

  std::vector<RankState> states_{3, in_a_call()};
};

TEST_F(Hang, BlamesNobodyBeforeAnyRankHasStarted) {
  EXPECT_FALSE(blame_hang(std::vector<RankView>(3)).has_value());
}

TEST_F(Hang, BlamesAllWhenNothingTellsThemApart) {
  EXPECT_THAT(diagnosis().message, HasSubstr("all entered the same call and none returned"));
}

TEST_F(Hang, BlamesTheRankThatNeverEntered) {
  state(2).sync_points = 4;
  state(2).is_in_call = false;
  EXPECT_EQ(diagnosis().rank, 2);
  EXPECT_THAT(diagnosis().message, HasSubstr("never entered"));
}

TEST_F(Hang, DoesNotSayThatTheOthersWaitInACallThatTheyHaveLeft) {
  for (const std::size_t rank : {0U, 1U, 2U}) state(rank).is_in_call = false;
  state(0).sync_points = 4;
  EXPECT_EQ(diagnosis().rank, 0);
  EXPECT_THAT(diagnosis().message, HasSubstr("a collective that they did not enter"));
}

TEST_F(Hang, BlamesASilentRankBeforeOneThatIsBehind) {
  state(2).sync_points = 4;
  EXPECT_EQ(diagnosis(1).rank, 1);
  EXPECT_THAT(diagnosis(1).message, HasSubstr("went silent"));
}

TEST_F(Hang, BlamesTheRankThatSkippedABarrierAndNotThoseThatWait) {
  state(1).sync_points = 6;
  EXPECT_EQ(diagnosis().rank, 1);
  EXPECT_THAT(diagnosis().message, HasSubstr("left a call"));
}

}  // namespace
}  // namespace ranksweep
