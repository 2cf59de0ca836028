#include "analysis/report/terminal_report.hpp"

#include <cmath>
#include <cstdlib>
#include <random>

#include <gmock/gmock.h>

#include "analysis/report/display.hpp"

namespace ranksweep {
namespace {

using testing::HasSubstr;

Results planned(const std::vector<std::string>& variants, const std::vector<std::int64_t>& sizes) {
  setenv("COLUMNS", "100", 1);
  Results results{.complete = true};
  for (const std::int64_t size : sizes) {
    for (const std::string& variant : variants) {
      results.rows.push_back(
          {{"all_reduce", {variant}, "host", 2, {{"bytes", size}, {"dtype", "bf16"}}}});
    }
  }
  return results;
}

void finish(Row& row, double time, std::optional<double> ratio = {}) {
  row.status = Status::ok;
  row.check = Check::passed;
  row.launches.resize(fewest_launches);
  row.median_interval_us = {time * 0.99, time * 1.004};
  row.latency_us = {{"median", time}, {"min", time / 2}, {"max", time * 2}, {"p99", time * 1.5}};
  row.metrics = {{"busbw_gb_per_s", 100 / time}};
  if (ratio) row.speedup = {"mpi", *ratio, *ratio * 0.95, *ratio * 1.05};
}

TEST(Table, PrintsEachCaseAsItFinishes) {
  Results results = planned({"mpi", "push"}, {4096, 1 << 20});
  TerminalReport table(results);
  finish(results.rows[0], 10);
  finish(results.rows[1], 5, 2);
  results.rows[1].standing = Standing::fastest;
  EXPECT_EQ(table.case_lines(0, 2), R"(
all_reduce, 2 ranks, dtype=bf16
       --------------- mpi ---------------  ---------------------- push ----------------------
bytes  median  95% CI    min    max  busbw  median  95% CI    min    max  busbw speedup 95% CI
           us             us     us   GB/s      us             us     us   GB/s
4 KiB   10.00   ±1.0%   5.00  20.00  10.00    5.00   ±1.0%   2.50  10.00  20.00   2.00x  ±5.0%
)");
  finish(results.rows[2], 200);
  finish(results.rows[3], 200, 1);
  results.rows[2].standing = results.rows[3].standing = Standing::tied;
  results.rows[2].warn({"noisy", "raise --max-time"});
  results.rows[3].warn({"throttled", "let it cool"});
  EXPECT_EQ(table.case_lines(2, 2),
            "1 MiB   200.0   ±1.0%  100.0  400.0  0.500   200.0!  ±1.0%  100.0  400.0  0.500  "
            "~1.00x  ±5.0%\n");
  EXPECT_EQ(table.summary(), R"(
~ the 95% interval includes 1; ! the row has a warning

Fastest
  all_reduce, 2 ranks, dtype=bf16
    push: 4 KiB
    tie of mpi and push: 1 MiB

Warnings
  throttled: all_reduce/push, 2 ranks, bytes=1 MiB dtype=bf16
    let it cool

4 rows: 4 ok
)");
}

TEST(Table, StartsOnlyOnceItHasAValue) {
  Results results = planned({"mpi"}, {8, 16});
  TerminalReport table(results);
  results.rows[0].status = Status::skipped;
  EXPECT_EQ(table.case_lines(0, 1), "");
  finish(results.rows[1], 4);
  const std::string lines = table.case_lines(1, 1);
  EXPECT_THAT(lines, testing::ContainsRegex("2 ranks.*busbw.* 8 B +skipped.*16 B +4.00"));
  EXPECT_EQ(lines, TerminalReport(results).all_lines());
}

TEST(Table, ASectionWithoutValuesIsOneLine) {
  Results results = planned({"mpi", "push"}, {8, 16});
  for (Row& row : results.rows) row.status = Status::skipped;
  results.rows[3].status = Status::failed;
  EXPECT_EQ(TerminalReport(results).all_lines(),
            "\nall_reduce, 2 ranks, dtype=bf16: skipped, failed\n");
  EXPECT_THAT(ResultTables{&results}.tables(), testing::IsEmpty());
}

TEST(Table, AWideIntervalIsAWord) {
  Results results = planned({"mpi"}, {8, 16});
  for (Row& row : results.rows) finish(row, 10);
  results.rows[0].median_interval_us = {9, 15};
  results.rows[1].median_interval_us = {9, 15.1};
  TerminalReport table(results);
  EXPECT_THAT(table.all_lines(), testing::ContainsRegex(" 8 B +10.00 +±50% .*16 B +10.00 +wide "));
  EXPECT_THAT(table.summary(), HasSubstr("wide: beyond ±50%"));
}

TEST(Table, EqualFailuresAreSaidOnce) {
  Results results = planned({"push"}, {1, 2, 4, 8, 16});
  for (int kernel = 0; Row & row : results.rows) {
    row.status = Status::failed;
    row.message = "cannot compile push N=" + std::to_string(kernel++) + "\na.cu:1: error";
  }
  results.rows[4].message = "cannot compile push N=4\na.cu:2: error";
  EXPECT_THAT(TerminalReport(results).summary(), HasSubstr(R"(Broken
  failed: all_reduce/push, 2 ranks, bytes=1 B dtype=bf16
  failed: also 3 rows of all_reduce/push
    cannot compile push N=0
    a.cu:1: error
  failed: all_reduce/push, 2 ranks, bytes=16 B dtype=bf16
    cannot compile push N=4
    a.cu:2: error
)"));
}

TEST(Table, ShowsTheChosenStatisticAndOptionalValues) {
  Results results = planned({"mpi"}, {8});
  results.settings = {{"statistic", "min"}, {"quantiles", "p99"}};
  finish(results.rows[0], 4);
  results.rows[0].metrics = {{"tokens_per_s", 2.5e6},    {"algbw_gb_per_s", 8},
                             {"hidden_fraction", 0.5},   {"peak_memory_bytes", 3 << 20},
                             {"device_busy_us", 1.5},    {"kernels_per_call", 7},
                             {"scaling_efficiency", 0.9}};
  results.rows[0].outputs = {
      {{4, 8}, "bf16", 0.25, 1.5}, {{2}, "fp32", {}, {}, 2}, {{2}, "fp32", 1, 0, 1}};
  results.rows[0].groups = {{0, {0, 1}, 3}, {1, {2, 3}, 4}, {2, {4, 6}, 2}};
  EXPECT_THAT(TerminalReport(results).all_lines(), HasSubstr(R"(
   min  median 95% CI    max    p99 tokens  algbw scaling hidden   peak   busy kernels
    us      us            us     us     /s   GB/s       %      %    MiB     us   /call
  2.00    4.00  ±1.0%   8.00   6.00 2.50e6   8.00   90.00  50.00   3.00   1.50    7.00
    mpi slowest group 1 (ranks 2-3) 4.00 us, fastest group 2 (ranks 4,6) 2.00 us
    mpi output 0: bf16[4, 8], mean 0.25, stddev 1.5
    mpi output 1: fp32[2], 2 NaN or infinite, no finite mean
    mpi output 2: fp32[2], 1 NaN or infinite; the rest has mean 1, stddev 0
)"));
}

TEST(Table, SummaryNamesRangesAndEveryRowWithoutValues) {
  Results results = planned({"mpi", "push"}, {1, 2, 4, 8, 16, 32, 64});
  for (std::size_t i = 0; i < 8; i += 2) {
    finish(results.rows[i], 10);
    finish(results.rows[i + 1], i < 6 ? 5 : 20, i < 6 ? 2 : 0.5);
    results.rows[i < 6 ? i + 1 : i].standing = Standing::fastest;
  }
  for (const std::size_t i : {8U, 9U}) {
    results.rows[i].status = Status::skipped;
    results.rows[i].message = "too large";
  }
  results.rows[10].status = Status::failed;
  results.rows[10].message = "a.cu:1: error\n  int x\n      ^";
  const std::string summary = TerminalReport(results).summary();
  EXPECT_THAT(summary, HasSubstr("    push: 1 B to 4 B\n    mpi: 8 B\n"));
  EXPECT_THAT(summary, HasSubstr("  2 rows of all_reduce/mpi, all_reduce/push\n    too large\n"));
  EXPECT_THAT(summary, HasSubstr("32 B dtype=bf16\n    a.cu:1: error\n      int x\n          ^\n"));
  EXPECT_THAT(summary, HasSubstr("14 rows: 8 ok, 2 skipped, 1 failed, 3 not run\n"));
}

TEST(Table, StaysOnThePageAndLosesNoValue) {
  std::mt19937 random(3);
  for (int round = 0; round < 200; ++round) {
    std::vector<std::string> variants;
    for (auto count = 1 + random() % 8; count > 0; --count) {
      variants.push_back(std::string(random() % 20, 'v') + std::to_string(count));
    }
    Results results = planned(variants, {8, 9 + static_cast<std::int64_t>(random())});
    for (Row& row : results.rows) {
      finish(row, std::pow(10, static_cast<double>(random() % 1000) / 100 - 2), 1.01);
      for (int i = 0; i < round % 12; ++i) row.latency_us["p" + std::to_string(i)] = 1;
    }
    results.settings["quantiles"] = "p0,p1,p2,p3,p4,p5,p6,p7,p8,p9,p10";
    const std::size_t width = 60 + random() % 140;
    setenv("COLUMNS", std::to_string(width).c_str(), 1);
    TerminalReport table(results);
    const std::string text = table.all_lines() + table.summary();
    for (const std::string& line : printable_lines(text)) ASSERT_LE(width_of(line), width) << text;
    for (const Row& row : results.rows) {
      ASSERT_THAT(text, HasSubstr(format_number(row.latency_us.at("median"))));
      ASSERT_THAT(text, HasSubstr(format_number(row.latency_us.at("max"))));
      ASSERT_THAT(text, HasSubstr(format_number(row.metrics.at("busbw_gb_per_s"))));
    }
  }
}

TEST(Table, TakesTenThousandVariants) {
  std::vector<std::string> variants(10'000);
  for (std::size_t i = 0; i < variants.size(); ++i) variants[i] = "v" + std::to_string(i);
  Results results = planned(variants, {8});
  for (Row& row : results.rows) finish(row, 1);
  EXPECT_EQ(std::ranges::count(TerminalReport(results).all_lines(), '\n'), 4 + 10'000);
}

TEST(Banner, SaysWhenValuesAreNotOfAGpu) {
  Results results = planned({"mpi"}, {8});
  EXPECT_THAT(banner(results), HasSubstr("CPU ranks"));
  results.rows[0].backend = "cuda";
  results.environment.devices = {"GPU", "GPU"};
  EXPECT_EQ(banner(results), "back end  cuda\ndevices   2 x GPU\n");
}

TEST(Display, ValuesFitTheirColumnAndReadBack) {
  for (int step = -800; step < 1500; ++step) {
    for (const double nudge : {1.0, 0.99999, 0.9996}) {
      const double value = std::pow(10, step / 100.0) * nudge;
      const std::string text = format_number(value);
      ASSERT_LE(text.size(), number_width) << text;
      ASSERT_NEAR(parse_real(text).value() / value, 1, 0.05) << text;
    }
  }
}

TEST(Display, ControlCharactersAreSpelledOutAndBadBytesReplaced) {
  EXPECT_EQ(printable("a\x1b[2J\tb\r\xc2\x9b µs \xff"), "a\\x1b[2J b\\x0d\\x9b µs \xef\xbf\xbd");
}

}  // namespace
}  // namespace ranksweep
