#include "analysis/input/input.hpp"

#include <zlib.h>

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

/// zlib passes a file that is not compressed through as it is.
class UnzippedFile final : public std::streambuf {
 public:
  explicit UnzippedFile(const std::string& path)
      : path_(path), file_(gzopen(path.c_str(), "rbe"), gzclose) {
    if (!file_) throw_file_error("read", path);
    if (fs::is_directory(path)) throw Error("cannot read {}: it is a directory", path);
    stream.exceptions(std::ios::badbit);
  }

  /// 0 where it is unknown.
  std::uintmax_t size() const { return fs::is_regular_file(path_) ? fs::file_size(path_) : 0; }

  std::istream stream{this};

 private:
  int_type underflow() override {
    const int count = gzread(file_.get(), block_.data(), static_cast<unsigned>(block_.size()));
    int error = Z_OK;
    const char* cause = gzerror(file_.get(), &error);
    if (count <= 0 && error != Z_OK) throw Error("cannot read {}", cause);
    setg(block_.data(), block_.data(), block_.data() + count);
    return count == 0 ? traits_type::eof() : traits_type::to_int_type(block_[0]);
  }

  std::string path_;
  std::unique_ptr<gzFile_s, decltype(&gzclose)> file_;
  std::array<char, 1 << 16> block_;
};

/// A log may open with another program's object, but then that is closed and more lines follow.
bool starts_as_json(std::string_view head) {
  head = trim(head);
  const std::string_view first = head.substr(0, head.find_first_of("\r\n"));
  const auto count = [&](char c) { return std::count(first.begin(), first.end(), c); };
  return head.starts_with('{') && (first == head || count('{') > count('}'));
}

void read_log(Source& source, LogImport& log) {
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
  if (blank) throw Error("{} is empty", log.name());
  if (!log.has_tables()) {
    throw Error(
        "{} is not one JSON object, and no line of it heads a table of nccl-tests or OSU. Other "
        "tools' formats are not read, and text must be UTF-8, plain or in gzip",
        log.name());
  }
}

/// Absent if the file is a log, whose tables `log` then has.
std::optional<Input> read_any(Source& source, LogImport& log) {
  if (starts_as_json(source.head())) return read_json(source, log);
  read_log(source, log);
  return std::nullopt;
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

Input checked(Input input, const std::string& name) {
  require_sound_rows(input.results, name);
  rank_variants(input.results.rows);
  return input;
}

}  // namespace

Input read_input(std::istream& in, const std::string& name, std::uintmax_t size,
                 const LogHints& hints) {
  Source source(in, name, size);
  LogImport log(hints);
  log.begin_file(name);
  std::optional<Input> other = read_any(source, log);
  return checked(other ? std::move(*other) : log.finish(name), name);
}

Input load_input(const std::string& path, const LogHints& hints) {
  UnzippedFile file(path);
  return read_input(file.stream, path, file.size(), hints);
}

Input load_logs(const std::vector<std::string>& paths, const LogHints& hints) {
  LogImport log(hints);
  for (const std::string& path : paths) {
    UnzippedFile file(path);
    log.begin_file(path);
    try {
      Source source(file.stream, path, file.size());
      if (read_any(source, log)) throw Error("{} is no log of nccl-tests or OSU", path);
    } catch (const Error& error) {
      log.leave_out(error.what());
    }
  }
  const std::string name = count_of(paths.size(), "file");
  return checked(log.finish(name), name);
}

std::vector<std::string> files_in(const std::vector<std::string>& paths) {
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    if (!fs::is_directory(path)) {
      files.push_back(path);
      continue;
    }
    std::set<std::string> found;
    for (fs::recursive_directory_iterator entry(path); entry != end(entry); ++entry) {
      if (entry->path().filename().native().starts_with('.')) {
        entry.disable_recursion_pending();
      } else if (entry->is_regular_file()) {
        found.insert(entry->path());
      }
    }
    if (found.empty()) throw Error("the folder {} has no file", path);
    files.insert(files.end(), found.begin(), found.end());
  }
  return files;
}

}  // namespace ranksweep
