#include <gtest/gtest.h>

#include "analysis/input/source.hpp"
#include "core/files.hpp"
#include "core/summary.hpp"

namespace ranksweep {
namespace {

TEST(NcclValues, EveryRowOfARealLogIsRecomputed) {
  const fs::path log = SOURCE_DIRECTORY "/../shared/logs/nccl_2178_five_collectives_10r.log";
  if (!fs::exists(log)) GTEST_SKIP() << "the logs of real clusters are not here";
  constexpr int ranks = 10;
  Collective collective{};
  std::size_t asked = 0;
  int rows = 0;
  for (const std::string& line : split(read_file(log), '\n')) {
    if (const auto program = word_after(line, "test starting:"); !program.empty()) {
      collective = parse_name<Collective>(program.substr(0, program.rfind('_')));
      asked = 32 << 20;
    }
    if (line.empty() || line[0] == '#') continue;
    SCOPED_TRACE(line);
    const Words words = words_of(line);
    const auto number = [&](std::size_t column) { return parse_real(words.at(column)).value(); };
    const auto call = CollectiveCall::of_size(collective, parse_data_type(words[2]), asked, ranks);
    EXPECT_EQ(call.bytes(), number(0));
    EXPECT_EQ(call.count, number(1));
    const Work work{.bytes = call.bytes(), .bus_factor = bus_factor(collective, ranks)};
    for (const std::size_t time : {5U, 9U}) {
      const Metrics figures = rates(work, number(time));
      EXPECT_NEAR(figures.at("algbw_gb_per_s"), number(time + 1), 0.0055);
      EXPECT_NEAR(figures.at("busbw_gb_per_s"), number(time + 2), 0.0055);
    }
    asked *= 2;
    ++rows;
  }
  EXPECT_EQ(rows, 50);
}

}  // namespace
}  // namespace ranksweep
