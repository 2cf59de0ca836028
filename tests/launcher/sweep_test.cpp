#include "launcher/sweep/sweep.hpp"

#include <gmock/gmock.h>

#include <ranksweep/main.hpp>
#include <ranksweep/ranksweep.hpp>

#include "launcher/cli/flags.hpp"

namespace ranksweep {
namespace {

Workload summed(Setup& setup) {
  const auto values = setup.input<float>(16);
  const auto sums = setup.output<float>(16);
  setup.expect(sums, [=](const Inputs& in, std::size_t i) { return in.sum_over_ranks(values, i); });
  return {.run = [=](Step& step) { step.all_reduce(values, sums); }};
}

RANKSWEEP_VARIANTS(sum).variant("only", summed);

TEST(Sweep, IsAFunctionThatOneClusterServesAgainAndAgain) {
  const TemporaryDirectory cache(fs::temp_directory_path());
  RunFlags flags{.words = {"launcher_test"}};
  flags.typed.add(selection_flag::backend, "host");
  flags.typed.add(selection_flag::cache_dir, cache.path());
  RunOptions options = run_options_from(flags, std::nullopt);
  options.method.samples = 2;
  options.method.batch = 1;
  options.report.reset();
  Console console;
  Cluster cluster(options.selection, options.job, nullptr, console);
  for (const int world_size : {2, 1}) {
    options.selection.world_sizes = {world_size};
    Plan plan = make_plan(options.selection, cluster.backend(), cluster.capacity(), console);
    const Results results = run_sweep(options, plan, cluster, console).results;
    ASSERT_EQ(results.rows.size(), 1);
    EXPECT_EQ(results.rows[0].check, Check::passed) << results.rows[0].message;
    EXPECT_EQ(results.rows[0].ranks.size(), world_size);
  }
}

}  // namespace
}  // namespace ranksweep

int main(int argc, char** argv) {
  // A sweep starts this executable again, as its guardian and its ranks.
  if (argc > 1 && argv[1][0] == '_') return ranksweep::run_command_line(argc, argv, {});
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
