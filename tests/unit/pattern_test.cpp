// The collectives' check at a world size that no test can start.
#include <gtest/gtest.h>

#include <ranksweep/device/element.h>
#include <ranksweep/device/mismatches.h>

#include "benchmarks/kernels/pattern.h"
#include "kernels/backends.hpp"
#include "kernels/cache.hpp"

namespace ranksweep {
namespace {

TEST(Pattern, IsExactInBf16At1024RanksAndShowsAnyDroppedOrDoubledRank) {
  const TemporaryDirectory root(fs::temp_directory_path());
  const auto compiler = make_host_compiler();
  const auto load = [&](const char* entry) {
    const CompileJob job = compiler->prepare({"pattern", entry, {{"DTYPE", DataType::bf16}}},
                                             probe_machine(false).cpu_architecture,
                                             KernelSources({RANKSWEEP_BUILTIN_KERNELS}));
    return make_host_device()->load(KernelCache(root.path()).obtain(*compiler, job).path, entry);
  };
  const auto stream = make_host_device()->make_stream({});
  const auto fill = load("fill_pattern");
  const auto check = load("check_pattern");

  constexpr int ranks = 1024;
  constexpr std::size_t count = ranks / 8;
  using Elements = std::vector<device::bf16>;
  const Pattern pattern{.key = 5, .world_size = ranks, .round = 1, .reduces = 1};
  const auto add = [](Elements sum, const Elements& more, float factor) {
    for (std::size_t i = 0; i < count; ++i) sum[i] = device::bf16(sum[i] + factor * more[i]);
    return sum;
  };
  const auto wrong_in = [&](const Elements& result) {
    device::Mismatches found;
    (*check)(*stream, {}, result.data(), count, std::size_t{0}, std::size_t{0}, -1, pattern,
             &found);
    return found.count;
  };

  std::vector<Elements> inputs(ranks, Elements(count));
  Elements sum(count, device::bf16(0));
  for (int rank = 0; Elements & input : inputs) {
    (*fill)(*stream, {}, input.data(), count, pattern, rank++);
    sum = add(sum, input, 1);
  }
  EXPECT_EQ(wrong_in(sum), 0);
  for (const Elements& input : inputs) {
    ASSERT_GT(wrong_in(add(sum, input, -1)), 0);
    ASSERT_GT(wrong_in(add(sum, input, 1)), 0);
  }
  std::rotate(sum.begin(), sum.begin() + 1, sum.end());
  EXPECT_GT(wrong_in(sum), count / 2);
}

}  // namespace
}  // namespace ranksweep
