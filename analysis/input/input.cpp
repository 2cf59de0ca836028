#include "analysis/input/input.hpp"

#include <algorithm>
#include <set>

#include "analysis/input/json_input.hpp"
#include "analysis/input/nccl_log.hpp"
#include "analysis/input/osu_log.hpp"
#include "analysis/input/source.hpp"
#include "analysis/report/display.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/pairing.hpp"

namespace ranksweep {
namespace {

/// A log may open with another program's object, but then that is closed and more lines follow.
bool starts_as_json(std::string_view head) {
  head = trim(head);
  const std::string_view first = head.substr(0, head.find_first_of("\r\n"));
  const auto count = [&](char c) { return std::count(first.begin(), first.end(), c); };
  return head.starts_with('{') && (first == head || count('{') > count('}'));
}

Input read_log(Source& source, const std::string& name, const LogHints& hints) {
  LogImport log(name, hints);
  NcclLogReader nccl(log);
  OsuLogReader osu(log);
  bool blank = true;
  source.for_each_line([&](const Line& line) {
    blank = false;
    nccl.read(line);
    osu.read(line);
  });
  nccl.end_table();
  osu.end_table();
  if (blank) throw Error("{} is empty", name);
  if (!log.has_tables()) {
    throw Error(
        "{} is not one JSON object, and no line of it heads a table of nccl-tests or OSU "
        "(files are read as UTF-8 text, not compressed)",
        name);
  }
  return log.finish();
}

/// What the JSON's types allow, and no run writes.
void require_sound_rows(const Results& results, const std::string& name) {
  if (results.rows.empty()) throw Error("{} has no rows", name);
  std::set<std::string> seen;
  for (const Row& row : results.rows) {
    const auto refuse = [&, number = seen.size() + 1](std::string_view cause) {
      throw Error("{}: row {} ({}) {}", name, number, printable(describe(row)), cause);
    };
    if (!seen.insert(row_identity(row)).second) refuse("repeats an earlier row");
    const auto require_time = [&](double time) {
      if (time < 0 || time > longest_time_us) refuse(fmt::format("has the time {}", time));
    };
    for (const auto& figure : row.latency_us) require_time(figure.second);
    for (const LaunchSamples& launch : row.launches) {
      if (launch.samples_us.empty()) refuse("has a launch without samples");
      std::for_each(launch.samples_us.begin(), launch.samples_us.end(), require_time);
    }
  }
}

}  // namespace

Input read_input(std::istream& in, const std::string& name, std::uintmax_t size,
                 const LogHints& hints) {
  Source source(in, name, size);
  Input input = starts_as_json(source.head()) ? read_json(source, name, hints)
                                              : read_log(source, name, hints);
  require_sound_rows(input.results, name);
  rank_variants(input.results.rows);
  return input;
}

Input load_input(const std::string& path, const LogHints& hints) {
  std::ifstream in = open_for_reading(path);
  return read_input(in, path, fs::is_regular_file(path) ? fs::file_size(path) : 0, hints);
}

}  // namespace ranksweep
