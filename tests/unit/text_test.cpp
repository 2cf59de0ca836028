#include "core/text.hpp"

#include <gmock/gmock.h>

#include <random>

#include "core/axes.hpp"
#include "core/process.hpp"

namespace ranksweep {
namespace {

using testing::ElementsAre;

TEST(Sizes, SuffixesArePowersOf1024InAnySpelling) {
  for (const char* text : {"4096", "4K", "4k", "4KiB", "4 kB", " 4Ki ", "4096B", "+4096"}) {
    EXPECT_EQ(parse_size(text), 4096) << text;
  }
  EXPECT_EQ(parse_size("1.5M"), 1536 * 1024);
  EXPECT_EQ(parse_size("5G"), 5LL << 30);
  for (const char* text : {"", "K", "4KK", "4 K B", "0.3K", "1,024", "nan", "4bk", "9999999999T"}) {
    EXPECT_EQ(parse_size(text), std::nullopt) << text;
  }
}

TEST(Sizes, ReadBackAsTheyAreWritten) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    const auto size = static_cast<std::int64_t>(random() % 5000) << random() % 40;
    EXPECT_EQ(parse_size(format_size(size)), size);
  }
}

TEST(Ranges, ReadBackAsTheyAreWritten) {
  EXPECT_EQ(format_ranges({0, 1, 2, 3, 8}), "0-3,8");
  std::mt19937 random(2);
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<int> numbers;
    for (int number = 0; number < 20; ++number) {
      if (random() % 2 == 0) numbers.push_back(number);
    }
    EXPECT_EQ(parse_ranges(format_ranges(numbers)), numbers);
  }
}

TEST(ShellQuoting, AShellReadsTheWordsBack) {
  const std::vector<std::string> words{"plain", "", "a b", "it's", "$(true)", "*", "\\\"", "~"};
  const Finished echoed = run_to_end({"sh", "-c", "printf '%s|' " + shell_quoted(words)});
  EXPECT_EQ(echoed.output, join(words, "|") + "|");
}

TEST(WorldSizes, AreSortedWithoutRepeats) {
  EXPECT_THAT(parse_world_sizes({"8, 2", "2 - 4", "1,"}), ElementsAre(1, 2, 3, 4, 8));
}

TEST(Axes, ValuesAreReadByTheKindOfTheDeclaredOnes) {
  EXPECT_EQ(parse_axis_values({"on", {true}}, "No,1"), (Values{false, true}));
  EXPECT_EQ(parse_axis_values({"rate", {1, 0.5}}, "2"), Values{2.0});
  EXPECT_EQ(parse_axis_values({"dtype", {"bf16"}}, "HALF,fp16"), Values{"fp16"});
  EXPECT_EQ(parse_axis_values({"file", {""}}, "Some File"), Values{"Some File"});
}

TEST(Axes, NumbersChangeBeforeText) {
  std::vector<std::string> cases;
  for (const Params& params : combinations({{"t", {"a", "b"}}, {"n", {1, 2}}})) {
    cases.push_back(format_params(params));
  }
  EXPECT_THAT(cases, ElementsAre("t=a n=1", "t=a n=2", "t=b n=1", "t=b n=2"));
}

TEST(Values, RefuseATypeThatCannotHoldThem) {
  EXPECT_EQ(Value(1LL << 40).as<std::size_t>(), 1ULL << 40);
  EXPECT_ANY_THROW(Value(1LL << 40).as<int>());
  EXPECT_ANY_THROW(Value(-1).as<std::size_t>());
  EXPECT_ANY_THROW(Value(0.5).as<int>());
}

TEST(ShellQuoted, SpellsOutControlCharacters) {
  EXPECT_EQ(shell_quoted({"a\x1b[2Jb"}), R"('a'$'\x1b''[2Jb')");
}

}  // namespace
}  // namespace ranksweep
