// This program never starts MPI, so any MPI call would end it.
#include "collectives/control.hpp"

#include <gmock/gmock.h>

#include "collectives/library.hpp"
#include "worker/resources/groups.hpp"

namespace ranksweep {
namespace {

class SingleProcessControl : public testing::Test {
 protected:
  Control control = Control::single_process();
};

TEST_F(SingleProcessControl, GivesBackWhatItIsGiven) {
  EXPECT_EQ(control.size(), 1);
  EXPECT_TRUE(control.is_root());
  EXPECT_TRUE(control.barrier_within(std::chrono::seconds(0)));
  EXPECT_EQ(control.broadcast("job"), "job");
  EXPECT_THAT(control.gather("row"), testing::ElementsAre("row"));
  EXPECT_THAT(control.all_gather(-7), testing::ElementsAre(-7));
  EXPECT_EQ(control.first_of("reason"), "reason");
  EXPECT_EQ(control.min(2.5), 2.5);
  EXPECT_EQ(control.sum(2.5), 2.5);
  EXPECT_FALSE(control.all(false));
}

TEST_F(SingleProcessControl, MakesGroupsOfItself) {
  const std::unique_ptr<Library> library = open_mpi({});
  RankGroups groups(control, *library);
  EXPECT_TRUE(groups.of_color(3).is_whole_job());
  EXPECT_EQ(control.same_host().size(), 1);
  EXPECT_TRUE(control.first_ranks(1));
  EXPECT_FALSE(control.first_ranks(0));
}

TEST_F(SingleProcessControl, CountsTheSyncPointsOfTheJobOnly) {
  const Control group = control.split(0);
  const std::uint64_t before = sync_position.snapshot().sync_points;
  group.barrier();
  EXPECT_EQ(sync_position.snapshot().sync_points, before);
  control.barrier();
  EXPECT_EQ(sync_position.snapshot().sync_points, before + 1);
}

TEST_F(SingleProcessControl, RefusesWhatNeedsMpi) {
  EXPECT_THAT([&] { open_mpi({})->make_communicator(control, Library::Tuning::users); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("needs MPI")));
}

}  // namespace
}  // namespace ranksweep
