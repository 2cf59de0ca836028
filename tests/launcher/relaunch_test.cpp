// A fault costs the row that is blamed for it, and the other rows run in a new job.
#include "core/errors.hpp"
#include "tests/launcher/fake_executor.hpp"

namespace ranksweep {
namespace {

class Relaunch : public FakeSweeps {
 protected:
  using Kind = JobEnd::Kind;

  SweepOutcome run() {
    Sweep sweep(spec, executor, console);
    SweepOutcome outcome = sweep.run();
    results = sweep.results();
    return outcome;
  }
};

TEST_F(Relaunch, EachEndingGivesTheBlamedRowItsStatus) {
  for (const auto& [kind, expected] :
       {std::pair(Kind::fault, "ooo ofo ooo"), std::pair(Kind::hang, "ooo oto ooo"),
        std::pair(Kind::skip, "ooo oso ooo")}) {
    executor.jobs.clear();
    plant(kind, 2);
    EXPECT_EQ(run().exit_status, kind == Kind::skip ? exit_status::ok : exit_status::bad_result);
    EXPECT_EQ(statuses(), expected);
    EXPECT_TRUE(results.complete);
    EXPECT_EQ(results.rows[4].message, "planted");
    ASSERT_EQ(executor.jobs.size(), 2);
    EXPECT_EQ(executor.jobs[1].cases.size(), 2);
  }
}

TEST_F(Relaunch, ARowThatIsOnlySuspectedGetsOneMoreJob) {
  executor.knows_row = false;
  executor.ending = [](const Call& call) { return call.job == 0 ? Kind::fault : Kind::done; };
  EXPECT_EQ(run().exit_status, exit_status::ok);
  EXPECT_EQ(statuses(), "ooo ooo ooo");

  executor.jobs.clear();
  plant(Kind::fault, 2);
  run();
  EXPECT_EQ(statuses(), "ooo ofo ooo");
  EXPECT_EQ(executor.jobs.size(), 3);
}

TEST_F(Relaunch, LaterLaunchesLeaveOutTheFailedVariantAndKeepTheBatch) {
  spec.launches = 3;
  plant(Kind::fault, 1);
  run();
  EXPECT_EQ(executor.jobs.size(), 4);
  EXPECT_EQ(results.rows[0].launches.size(), 3);
  EXPECT_EQ(results.rows[1].launches.size(), 0);
  EXPECT_TRUE(results.rows[2].speedup.value().low.has_value());
  EXPECT_EQ(executor.jobs[3].cases[0].variants[0].batch, results.rows[0].launches[0].batch);
}

TEST_F(Relaunch, AFailedReferenceLeavesNoSpeedup) {
  spec.selection.benchmarks[0].variants = std::vector<VariantId>{{"bad"}, {"after"}};
  plant(Kind::fault, 1);
  run();
  EXPECT_EQ(statuses(), "fo oo oo");
  EXPECT_FALSE(results.rows[1].speedup.has_value());
  EXPECT_EQ(results.rows[3].speedup.value().over, "bad");
}

TEST_F(Relaunch, GoodLaunchesSurviveABadOne) {
  spec.launches = 4;
  executor.ending = [](const Call& call) {
    return call.variant == "bad" && call.job == 2 ? Kind::hang : Kind::done;
  };
  run();
  const Row& bad = results.rows[1];
  EXPECT_EQ(statuses(), "oto ooo ooo");
  EXPECT_EQ(bad.message, "in launch 3: planted");
  EXPECT_EQ(bad.launches.size(), 2);
  EXPECT_GT(bad.latency_us.at("median"), 0);
  EXPECT_EQ(results.rows[2].launches.size(), 4);
}

TEST_F(Relaunch, FailFastStopsAtTheFirstFault) {
  spec.on_failure = OnFailure::stop;
  plant(Kind::fault, 2);
  run();
  EXPECT_EQ(statuses(), "ooo pfp ppp");
  EXPECT_FALSE(results.complete);
}

TEST_F(Relaunch, AVariantThatEndsAJobCanBeDropped) {
  spec.on_failure = OnFailure::drop_variant;
  plant(Kind::fault, 2);
  run();
  EXPECT_EQ(statuses(), "ooo ofo oso");
}

TEST_F(Relaunch, AJobThatCannotStartIsTriedOnce) {
  spec.selection.world_sizes = {2, 4};
  spec.launches = 2;
  executor.starts = false;
  const SweepOutcome outcome = run();
  EXPECT_EQ(executor.jobs.size(), 1);
  EXPECT_EQ(outcome.exit_status, exit_status::refused);
  EXPECT_EQ(outcome.job_error, "the job of 2 ranks could not start: no daemon here");
}

TEST_F(Relaunch, AJobThatRunsOutOfTimeGivesWayToTheNextWorldSize) {
  spec.selection.world_sizes = {2, 4};
  plant(Kind::out_of_time, 2);
  run();
  EXPECT_EQ(statuses(), "ooo ptp ppp ooo ptp ppp");
}

TEST_F(Relaunch, BorrowedRanksEndTheSweepAtTheirFirstFault) {
  executor.is_borrowed = true;
  plant(Kind::fault, 2);
  run();
  EXPECT_EQ(statuses(), "ooo pfp ppp");
}

TEST_F(Relaunch, AnAlternatingOrderIsReversedInEveryOtherLaunch) {
  spec.order = VariantOrder::alternating;
  spec.launches = 3;
  run();
  std::vector<std::string> firsts;
  for (const JobSpec& job : executor.jobs) firsts.push_back(job.cases[0].variants[0].name);
  EXPECT_THAT(firsts, testing::ElementsAre("before", "after", "before"));
}

TEST_F(Relaunch, AChildProcessGetsTheSameSpec) {
  spec.selection.benchmarks[0].variants = std::vector<VariantId>{{"after"}, {"bad"}};
  spec.selection.variables = {{"NOT_UTF8", "\xff\xfe"}};
  spec.selection.variable_axes = {{"SWEPT", {"1", "2"}}};
  spec.method.samples = 7;
  const std::string bytes = serialize(spec);
  spec = parse_sweep_spec(bytes);
  EXPECT_EQ(serialize(spec), bytes);
  run();
  EXPECT_EQ(executor.jobs.at(1).variables, (Variables{{"NOT_UTF8", "\xff\xfe"}, {"SWEPT", "2"}}));
  EXPECT_EQ(executor.jobs.at(1).method.samples, 7);
  EXPECT_EQ(executor.jobs.at(1).cases.at(0).variants.at(0).name, "after");
}

}  // namespace
}  // namespace ranksweep
