#include "core/results_file.hpp"

#include <gmock/gmock.h>

#include <sstream>

#include "core/errors.hpp"
#include "core/files.hpp"

namespace ranksweep {
namespace {

// Every field of format version 1. Every later release must read all of it.
constexpr std::string_view version_1 = R"({"format": "ranksweep",
 "version": 1,
 "complete": true,
 "environment": {"hosts":["a"],"devices":["G"],"versions":{"nccl":"2.28.9"},"variables":{"NCCL_ALGO":"Ring"},"command":["ranksweep","run"],"ranks":[{"world_size":1,"rank":0,"host":"a","device":"G","pci_address":"0000:1b:00.0","cpus":"0-3"}]},
 "settings": {"seed":"0"},
 "kernel_cache": {"compiled":6,"reused":0,"seconds":1.9},
 "results": [
  {"benchmark":"b","variant":"v","backend":"cuda","world_size":1,"params":{"bytes":8589934592,"rate":0.5,"causal":true,"dtype":"bf16"},"mode":"graph","cache":"cold","status":"ok","message":"","check":"passed","latency_us":{"max":6.0,"mean":5.2,"median":5.1,"min":4.9,"p20":5.0,"p80":5.3},"ranks":[{"rank":0,"host":"a","median_us":5.0,"min_us":4.8,"max_us":5.9}],"slowest_rank":0,"work":{"bytes":8589934592,"bus_factor":1.5,"memory_bytes":2,"flops":3.0,"tokens":4,"elements":5},"metrics":{"algbw_gb_per_s":0.8,"peak_memory_bytes":8192},"speedup":{"over":"nccl","ratio":2.1,"low":2.05,"high":2.16},"warnings":[{"code":"noisy","message":"m"}],"outputs":[{"shape":[2,3],"dtype":"bf16","mean":0.1,"stddev":1.0}],"launches":[{"batch":100,"samples_us":[5.1,4.9]}]},
  {"benchmark":"b","variant":"w","backend":"cuda","world_size":1,"params":{},"status":"skipped","message":"why","check":"unchecked","warnings":[]}]}
)";

std::string rewritten(std::string_view text) {
  std::istringstream in{std::string(text)};
  std::ostringstream out;
  write_results(out, results_from(read_json_file(*in.rdbuf(), "file")));
  return out.str();
}

TEST(ResultFile, Version1OpensWhole) { EXPECT_EQ(rewritten(version_1), version_1); }

TEST(ResultFile, ACutFileIsAnErrorWhereverItIsCut) {
  for (std::size_t length = 0; length + 1 < version_1.size(); length += 7) {
    EXPECT_THROW(rewritten(version_1.substr(0, length)), Error) << length;
  }
}

TEST(ResultFile, BytesThatAreNoTextStillGiveValidJson) {
  std::ostringstream out;
  write_results(out, {.rows = {Row{{.world_size = 1}, {.message = "core \xff dumped"}}}});
  EXPECT_THAT(rewritten(out.str()), testing::HasSubstr("core \uFFFD dumped"));
}

TEST(ReplaceFile, AFailedWriteLeavesTheOldFileAndNothingElse) {
  const TemporaryDirectory directory(fs::temp_directory_path());
  const fs::path path = directory.path() / "file";
  replace_file(path, "old");
  EXPECT_THROW(replace_file(path, [](std::ostream& out) { out.setstate(std::ios::badbit); }),
               Error);
  EXPECT_EQ(read_file(path), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(directory.path()), {}), 1);
}

TEST(ReplaceFile, WritesThroughALink) {
  const TemporaryDirectory directory(fs::temp_directory_path());
  replace_file(directory.path() / "file", "old");
  fs::create_symlink("file", directory.path() / "link");
  replace_file(directory.path() / "link", "new");
  EXPECT_EQ(read_file(directory.path() / "file"), "new");
}

TEST(VariantId, IsReadFromTheNameWhereAFileLacksIt) {
  const VariantId id = VariantId::from_text("push:blocks=16@new#2");
  EXPECT_EQ(std::tuple(id.name, id.tunables.at("blocks").text(), id.label, id.copy),
            std::tuple("push", "16", "new", 2));
  for (const char* odd :
       {"", "a:b", "a@", "a#", "a#1", "a#02", "a#-3", "a#99999999999", "a:x=1:x=2"})
    EXPECT_EQ(VariantId::from_text(odd).text(), odd);
}

TEST(VariantId, KeepsANameWithMarksInItAndGivesWayToAnEdit) {
  Json json = Row{{.variant = {.name = "fp8@v2#3", .is_library = true}, .world_size = 1}};
  const VariantId read = json.get<Row>().variant;
  EXPECT_EQ(std::tuple(read.name, read.copy, read.is_library), std::tuple("fp8@v2#3", 1, true));
  json["variant"] = "renamed";
  EXPECT_EQ(json.get<Row>().variant.text(), "renamed");
}

}  // namespace
}  // namespace ranksweep
