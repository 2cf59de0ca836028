// However a sweep ends, its file keeps the finished rows, and a later sweep goes on with them.
#include <random>

#include "core/errors.hpp"
#include "core/json.hpp"
#include "core/results_file.hpp"
#include "launcher/output/result_store.hpp"
#include "tests/launcher/fake_executor.hpp"

namespace ranksweep {
namespace {

class Resume : public FakeSweeps {
 protected:
  using Kind = JobEnd::Kind;
  enum class How { afresh, resume, retry };

  /// What the file and its journal held when the launcher was killed.
  struct Killed {
    std::string file;
    std::string journal;
  };

  void run(How how) {
    executor.jobs.clear();
    Sweep sweep(spec, executor, console);
    ResultStore store({.json = file, .resumes = how != How::afresh}, how == How::retry,
                      sweep.results(), console);
    sweep.run({&store});
    results = load_results(file);
  }

  /// Returns false if the sweep ended before a call that `is_fatal` holds for.
  bool run_until_killed(How how, const std::function<bool(const Call&)>& is_fatal) {
    const auto planted = executor.ending;
    executor.ending = [&](const Call& call) {
      if (is_fatal(call)) throw Killed{read_file(file), read_file(journal)};
      return planted(call);
    };
    bool was_killed = false;
    try {
      run(how);
    } catch (const Killed& left) {
      // SIGKILL would not have let the sweep save once more.
      replace_file(file, left.file);
      replace_file(journal, left.journal);
      was_killed = true;
    }
    executor.ending = planted;
    return was_killed;
  }

  std::string rows_as_text(std::size_t count) const {
    return dump(std::vector(results.rows.begin(), results.rows.begin() + std::ptrdiff_t(count)));
  }

  fs::path file = directory.path() / "result.json";
  fs::path journal = directory.path() / "result.json.journal";
};

TEST_F(Resume, KeepsRowsThatOnlyReachedTheJournalAndSkipsATornLine) {
  ASSERT_TRUE(run_until_killed(How::afresh, [](const Call& call) { return call.size == 3; }));
  append_to_file(journal, std::string("\0\0\0\n{\"rows\": [{\"ind", 19), Durability::buffered);
  run(How::resume);
  EXPECT_EQ(statuses(), "ooo ooo ooo");
  ASSERT_EQ(executor.jobs.size(), 1);
  EXPECT_EQ(executor.jobs[0].cases.size(), 1);
  EXPECT_FALSE(fs::exists(journal));
}

TEST_F(Resume, RunsNothingTwice) {
  plant(Kind::fault, 2);
  run(How::afresh);
  const std::string before = rows_as_text(9);
  run(How::resume);
  EXPECT_THAT(executor.jobs, testing::IsEmpty());
  EXPECT_EQ(rows_as_text(9), before);
}

TEST_F(Resume, RefusesAnotherSweepAndLeavesTheFile) {
  run(How::afresh);
  const std::string before = read_file(file);
  const SweepSpec first = spec;
  const auto expect_refusal = [&](const std::string& difference) {
    EXPECT_THAT([&] { run(How::resume); },
                testing::ThrowsMessage<Error>(testing::HasSubstr(difference)));
    EXPECT_EQ(read_file(file), before);
    spec = first;
  };
  spec.settings["seed"] = "7";
  expect_refusal("its seed is unset, and now it is 7");
  spec.selection.world_sizes = {2, 3};
  expect_refusal("its plan lacks three/before, 3 ranks");
  spec.selection.benchmarks[0].variants = std::vector<VariantId>{{"before"}, {"bad"}};
  expect_refusal("its plan also has three/after");
}

TEST_F(Resume, RetryRunsTheCasesOfBadRowsAgainAndKeepsABackup) {
  plant(Kind::hang, 2);
  run(How::afresh);
  const std::string good_case = rows_as_text(3);
  const std::string all = rows_as_text(9);

  executor.starts = false;
  run(How::retry);
  EXPECT_EQ(rows_as_text(9), all);

  executor = {};
  run(How::retry);
  EXPECT_EQ(executor.jobs.at(0).cases.size(), 1);
  EXPECT_EQ(statuses(), "ooo ooo ooo");
  EXPECT_EQ(rows_as_text(3), good_case);
  EXPECT_TRUE(results.rows[4].speedup.has_value());
  EXPECT_EQ(dump(load_results(file.string() + ".1").rows), all);
}

TEST_F(Resume, ARowEditedToPlannedRunsAgainWithItsCase) {
  run(How::afresh);
  results.rows[4].status = Status::planned;
  save_results(file, results);
  run(How::resume);
  ASSERT_EQ(executor.jobs.at(0).cases.size(), 1);
  EXPECT_EQ(executor.jobs[0].cases[0].variants.size(), 3);
  for (const Row& row : results.rows) EXPECT_EQ(row.launches.size(), 1);
}

TEST_F(Resume, ADryRunWithNothingToResumeAddsNothingToTheHistory) {
  Sweep sweep(spec, executor, console);
  const OutputPlace place{
      .history = History(directory.path()), .resumes = true, .is_dry_run = true};
  ResultStore(place, false, sweep.results(), console).finish();
  EXPECT_FALSE(fs::exists(directory.path() / "history"));
}

TEST_F(Resume, AnyMixOfFaultsAndKillsEndsWithPairedLaunches) {
  spec.launches = 3;
  spec.selection.world_sizes = {2, 4};
  for (unsigned seed = 0; seed < 10; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    std::size_t faults = 0;
    executor.ending = [&](const Call&) {
      if (random() % 25 != 0) return Kind::done;
      return ++faults % 2 == 0 ? Kind::fault : Kind::hang;
    };
    fs::remove(file);
    for (How how = How::afresh;
         run_until_killed(how, [&](const Call&) { return random() % 20 == 0; });)
      how = How::resume;

    EXPECT_TRUE(results.complete);
    EXPECT_EQ(std::ranges::count_if(results.rows, is_broken, &Row::status), faults);
    for (std::size_t i = 0; i < results.rows.size(); ++i) {
      const Row& row = results.rows[i];
      EXPECT_EQ(row.launches.size() == 3, row.status == Status::ok);
      const Row& first = results.rows[i - i % 3];
      for (std::size_t n = 0; n < std::min(row.launches.size(), first.launches.size()); ++n)
        EXPECT_EQ(row.launches[n].samples_us, first.launches[n].samples_us);
    }
  }
}

}  // namespace
}  // namespace ranksweep
