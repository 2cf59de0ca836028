#include <random>
#include <sstream>

#include <gtest/gtest.h>

#include "analysis/compare/comparison.hpp"
#include "analysis/input/input.hpp"
#include "analysis/report/formats.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/results_file.hpp"

// Properties that hold for every sample log, and for each one's result file.
namespace ranksweep {
namespace {

struct Sample {
  std::string name;
  std::string text;
  LogHints hints{.world_size = 4};

  bool is_json() const { return text.starts_with('{'); }
  Results read(const std::string& variant) const {
    std::istringstream in(variant);
    return read_input(in, name, variant.size(), hints).results;
  }
  /// Empty when it is refused, which must be with the file's name.
  std::optional<Results> try_read(const std::string& variant) const try {
    return read(variant);
  } catch (const Error& error) {
    EXPECT_TRUE(std::string_view(error.what()).starts_with(name)) << error.what();
    return std::nullopt;
  }
};

std::string written(const Results& results) {
  std::ostringstream out;
  write_results(out, results);
  return out.str();
}

std::vector<Sample> samples() {
  std::map<std::string, Sample> logs;
  for (const auto& entry : fs::directory_iterator(SOURCE_DIRECTORY "/tests/cli/logs")) {
    const std::string name = entry.path().filename();
    logs[name] = {name, read_file(entry.path())};
  }
  logs.at("unnamed_ambiguous.log").hints.collective = Collective::gather;
  logs.at("2021_blank_redop.log").hints.collective = Collective::alltoall;
  std::vector<Sample> all;
  all.reserve(logs.size() + 1);
  for (const auto& entry : logs) all.push_back(entry.second);
  const Sample& repeats = logs.at("two_jobs.log");
  all.push_back({"result.json", written(repeats.read(repeats.text))});
  return all;
}

template <typename Ending>
std::string with_line_ends(const std::string& text, Ending ending) {
  std::string changed;
  for (const char c : text) changed += c == '\n' ? std::string(ending()) : std::string(1, c);
  return changed;
}

TEST(Readers, HowAFileWasSavedChangesNothing) {
  for (const Sample& sample : samples()) {
    SCOPED_TRACE(sample.name);
    const std::string clean = written(sample.read(sample.text));
    for (const char* ending : {"\r\n", "\r", "\r\r\n", " \t\n\n"}) {
      const std::string text = with_line_ends(sample.text, [=] { return ending; });
      EXPECT_EQ(written(sample.read("\xef\xbb\xbf" + text)), clean);
    }
    EXPECT_EQ(written(sample.read("\n\n" + std::string(trim(sample.text)))), clean);
    EXPECT_EQ(written(sample.read(clean)), clean);
  }
}

TEST(Readers, OtherOutputChangesNothing) {
  constexpr std::array noise{"\n",
                             "\n15 more processes have sent help message\n",
                             "\nnode-a:900:900 [0] NCCL INFO 65536 16384 float sum\n",
                             "\n3 4 retries left\n",
                             "\n42\n",
                             "\n7 8\n",
                             "\nRank 2 is ready on node-a\n",
                             "\nloading \xff\xfe 50%\rloading 100%\n",
                             "\n{\"level\": \"info\"}\n"};
  std::mt19937 random(1);
  for (const Sample& sample : samples()) {
    for (int round = 0; round < 20 && !sample.is_json(); ++round) {
      const std::string text =
          with_line_ends("\n" + sample.text, [&] { return noise.at(random() % noise.size()); });
      ASSERT_EQ(written(sample.read(text)), written(sample.read(sample.text))) << text;
    }
  }
}

TEST(Readers, LinesMayLieAcrossBlocks) {
  const Sample sample = samples().front();
  for (std::size_t shift = 0; shift < sample.text.size(); shift += 37) {
    const std::string padding((1 << 18) - shift, 'x');
    EXPECT_EQ(written(sample.read(padding + "\n" + sample.text)),
              written(sample.read(sample.text)));
  }
}

TEST(Readers, AResultFileOpensAtAnySize) {
  Results results;
  for (int i = 0; i < 300; ++i) {
    results.rows.push_back({{"b", {std::to_string(i)}, "host", 1}});
    results.rows.back().message = std::string(2001, '"') + std::string(40, '[');
  }
  std::istringstream in(written(results));
  EXPECT_EQ(written(read_input(in, "large", 1ULL << 40, {}).results), written(results));
}

TEST(Readers, ACutFileNeverGivesAFalseRow) {
  for (const Sample& sample : samples()) {
    // Half of these repeats has another mean.
    if (sample.name == "two_jobs.log") continue;
    const Results whole = sample.read(sample.text);
    std::map<std::string, const Row*> known;
    for (const Row& row : whole.rows) known[row_identity(row)] = &row;
    for (std::size_t size = 0; size < sample.text.size(); ++size) {
      const auto cut = sample.try_read(sample.text.substr(0, size));
      if (!cut) continue;
      for (const Row& row : cut->rows) {
        // A log that ends before its first row is a run that hung or died, and has no figure.
        if (row.status == Status::failed && row.latency_us.empty() && !cut->complete) continue;
        ASSERT_TRUE(known.contains(row_identity(row))) << sample.name << " cut at " << size;
        ASSERT_EQ(row.status, known[row_identity(row)]->status) << sample.name << " " << size;
        ASSERT_EQ(row.latency_us, known[row_identity(row)]->latency_us)
            << sample.name << " " << size;
      }
      // OSU has no footer, and a log of several tables may end after any.
      const bool shows_cuts = !sample.name.starts_with("osu") && sample.name != "several.log";
      if (shows_cuts && cut->complete) {
        ASSERT_EQ(cut->rows.size(), whole.rows.size()) << sample.name << " cut at " << size;
      }
    }
  }
}

TEST(Readers, ADamagedFileIsRefusedOrGivesRowsThatEveryWriterTakes) {
  constexpr std::array pieces{"",   "-", "0",  "9e99", "N/A",  "nan",
                              "\n", " ", "\"", "[",    "null", "\xc2"};
  std::mt19937 random(2);
  int accepted = 0;
  for (const Sample& sample : samples()) {
    const Results clean = sample.read(sample.text);
    const bool has_baseline = std::ranges::any_of(clean.rows, [](const Row& row) {
      return row.status == Status::ok && row.check != Check::failed;
    });
    for (int round = 0; round < 40; ++round) {
      std::string text = sample.text;
      for (int edit = 0; edit < 2; ++edit) {
        const std::size_t at = random() % text.size();
        const std::size_t length = random() % 8;
        text.replace(at, length, pieces.at(random() % pieces.size()));
      }
      const auto results = sample.try_read(text);
      if (!results) continue;
      ++accepted;
      EXPECT_EQ(sample.read(written(*results)).rows.size(), results->rows.size());
      std::ostringstream out;
      for (std::size_t i = 0; i < Names<Format>::all.size(); ++i) {
        write_report(out, *results, {static_cast<Format>(i)});
      }
      out << render_html(
          results_document({{"clean", clean}, {"damaged", *results}}, {}, Medium::page));
      if (has_baseline)
        out << render_html(comparison_document(compare(clean, *results, {}), "", Medium::page));
      EXPECT_EQ(out.str().find("-nan"), std::string::npos) << text;
    }
  }
  EXPECT_GT(accepted, 500);
}

}  // namespace
}  // namespace ranksweep
