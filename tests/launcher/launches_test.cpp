// How the launches of one row become its result.
#include <gmock/gmock.h>

#include "core/summary.hpp"

namespace ranksweep {
namespace {

Row after_two_good_launches_and(Status status) {
  Row row;
  for (const double time : {2.0, 4.0}) {
    Row launch{.status = Status::ok, .check = Check::passed};
    launch.launches.emplace_back().samples_us = {time};
    add_launch(row, launch, {});
  }
  add_launch(row, {.status = status, .message = "the cause"}, {});
  return row;
}

TEST(Launches, AFaultKeepsTheFiguresBeforeIt) {
  const Row row = after_two_good_launches_and(Status::failed);
  EXPECT_EQ(row.status, Status::failed);
  EXPECT_EQ(row.message, "in launch 3: the cause");
  EXPECT_EQ(row.latency_us.at("median"), 3);
}

TEST(Launches, ASkipEndsTheRowWithAWarning) {
  const Row row = after_two_good_launches_and(Status::skipped);
  EXPECT_EQ(row.status, Status::ok);
  EXPECT_EQ(row.latency_us.at("median"), 3);
  EXPECT_EQ(row.warnings.at(0).code, "skipped_later");
  EXPECT_FALSE(lacks_launch(row, 2));
}

TEST(Launches, AWrongAnswerVoidsTheFigures) {
  const Row row = after_two_good_launches_and(Status::wrong);
  EXPECT_EQ(row.status, Status::wrong);
  EXPECT_THAT(row.latency_us, testing::IsEmpty());
}

}  // namespace
}  // namespace ranksweep
