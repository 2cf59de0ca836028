#include "worker/api/registry.hpp"

#include <gmock/gmock.h>

namespace ranksweep {
namespace {

class Definition : public testing::Test {
 protected:
  void expect_refusal(const std::string& cause) {
    EXPECT_THAT([&] { validate(benchmark); },
                testing::ThrowsMessage<std::exception>(testing::HasSubstr(cause)));
  }

  BenchmarkDefinition benchmark{.name = "scan",
                                .axes = {{"count", {8, 16}}},
                                .scenarios = {{{"count", 16}}},
                                .variants = {{{.name = "plain"}}}};
};

TEST_F(Definition, PassesWhenSound) { EXPECT_NO_THROW(validate(benchmark)); }

TEST_F(Definition, NeedsAVariant) {
  benchmark.variants.clear();
  expect_refusal("scan has no variant");
}

TEST_F(Definition, NeedsDistinctNames) {
  benchmark.variants.push_back({{.name = "plain"}});
  expect_refusal("'plain' names a variant of scan twice");
}

TEST_F(Definition, NeedsNamesThatTheCommandLineCanSpell) {
  for (const std::string name : {"", "a,b", "a=b", "a#2"}) {
    benchmark.axes.front().name = name;
    expect_refusal("'" + name + "' cannot name an axis of scan");
  }
}

TEST_F(Definition, NeedsAValueOnEachAxis) {
  benchmark.axes.front().full.clear();
  expect_refusal("the axis count of scan has no value");
}

TEST_F(Definition, KeepsScenariosInsideTheFullRange) {
  benchmark.scenarios = {{{"count", 12}}};
  expect_refusal("a scenario of scan has count=12");
  benchmark.scenarios = {{{"depth", 8}}};
  expect_refusal("a scenario of scan has depth=8");
}

TEST_F(Definition, NeedsWorldSizesFromOne) {
  benchmark.world_sizes = {2, 0};
  expect_refusal("scan declares the world size 0");
}

}  // namespace
}  // namespace ranksweep
