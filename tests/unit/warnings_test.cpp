#include "core/warnings.hpp"

#include <gmock/gmock.h>

#include "core/files.hpp"

namespace ranksweep {
namespace {

TEST(Warnings, TheManualListsExactlyTheCodesOfTheTable) {
  const std::string manual = read_file(RANKSWEEP_DOCS "/method.md");
  std::vector<std::string> documented;
  for (const std::string& line : split(manual.substr(manual.find("## Warnings")), '\n')) {
    if (line.starts_with("| `")) documented.push_back(split(line, '`').at(1));
  }
  std::vector<std::string> codes;
  for (const WarningKind& kind : warning_kinds) codes.emplace_back(kind.code);
  EXPECT_THAT(documented, testing::UnorderedElementsAreArray(codes));
}

TEST(Warnings, ASiteMayReplaceTheCauseOrTheRemedy) {
  const Warning usual = make_warning("gpu_shared");
  EXPECT_EQ(usual.code, "gpu_shared");
  EXPECT_THAT(usual.message, testing::MatchesRegex("ranks take turns.*; for times.*"));
  EXPECT_THAT(make_warning("gpu_shared", "busy").message, testing::StartsWith("busy; for times"));
  EXPECT_THAT(make_warning("gpu_shared", "", "wait").message, testing::EndsWith("anything; wait"));
  EXPECT_EQ(make_warning("repeats_differ", "no remedy").message, "no remedy");
}

}  // namespace
}  // namespace ranksweep
