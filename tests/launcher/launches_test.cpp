// How the launches of one row become its result.
#include <gmock/gmock.h>

#include "core/json.hpp"
#include "core/summary.hpp"

namespace ranksweep {
namespace {

Row after_two_good_launches_and(Status status) {
  Row row;
  for (const double time : {2.0, 4.0}) {
    add_launch(row, {{.status = Status::ok, .check = Check::passed}, {{}, 1, {time}}}, {});
  }
  add_launch(row, {{status, "the cause"}}, {});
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
  EXPECT_FALSE(lacks_repeats(row, 3));
}

TEST(Launches, AWrongAnswerVoidsTheFigures) {
  const Row row = after_two_good_launches_and(Status::wrong);
  EXPECT_EQ(row.status, Status::wrong);
  EXPECT_THAT(row.latency_us, testing::IsEmpty());
}

TEST(Launches, ARowThatWasSavedBetweenLaunchesGetsTheSameSummary) {
  const auto launch = [](double us) {
    return LaunchReport{
        {Status::ok},
        {{.ranks = {{0, "a", us, us - 1, us + 1}}, .metrics = {{"max_error", 8 - us}}}, 1, {us}}};
  };
  Row whole{{.world_size = 1}};
  for (const double us : {2, 4}) add_launch(whole, launch(us), {});
  Row resumed = Json(whole);
  restore_launches(resumed);
  for (Row* row : {&whole, &resumed}) add_launch(*row, launch(6), {});
  EXPECT_EQ(Json(resumed), Json(whole));
  EXPECT_EQ(whole.ranks.at(0).median_us, 4);
  EXPECT_EQ(whole.metrics.at("max_error"), 6);
}

}  // namespace
}  // namespace ranksweep
