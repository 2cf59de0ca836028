#include <gtest/gtest.h>

#include "tests/ranks/world.hpp"

namespace ranksweep {
namespace {

TEST(MpiControl, GathersInTheOrderOfTheRanks) {
  std::vector<int> numbers;
  std::vector<std::string> texts;
  for (int rank = 0; rank < world().size(); ++rank) {
    numbers.push_back(INT32_MIN + rank);
    texts.emplace_back(std::size_t(rank), '\0');
  }
  const auto rank = std::size_t(world().rank());
  EXPECT_EQ(world().all_gather(numbers[rank]), numbers);
  EXPECT_EQ(world().all_gather(texts[rank]), texts);
  EXPECT_EQ(world().gather(texts[rank]), rank == 0 ? texts : std::vector<std::string>{});
}

TEST(MpiControl, SubsetsKeepTheRankInTheJob) {
  const int rank = world().rank();
  const Control group = world().split(rank % 2);
  EXPECT_EQ(group.rank(), rank / 2);
  EXPECT_EQ(group.job_rank(), rank);
  EXPECT_EQ(group.min(rank), rank % 2);

  const std::optional<Control> first = world().first_ranks(1);
  EXPECT_EQ(first ? first->sum(1) : 0, rank == 0 ? 1 : 0);
}

}  // namespace
}  // namespace ranksweep
