#include "analysis/input/input.hpp"

#include <zlib.h>

#include <algorithm>
#include <deque>
#include <set>

#include "analysis/input/readers.hpp"
#include "analysis/input/source.hpp"
#include "analysis/text.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/pairing.hpp"
#include "core/secrets.hpp"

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
    require_plausible_expansion();
    setg(block_.data(), block_.data(), block_.data() + count);
    return count == 0 ? traits_type::eof() : traits_type::to_int_type(block_[0]);
  }

  /// Logs shrink to a tenth or so. A file that expands far more would take minutes to refuse.
  void require_plausible_expansion() const {
    constexpr z_off_t any_file_may_have = 64 << 20;
    constexpr z_off_t most_factor = 100;
    // A pipe has no offset, and is held to the other limits alone.
    const z_off_t compressed = gzoffset(file_.get());
    if (compressed < 0 ||
        gztell(file_.get()) <= std::max(any_file_may_have, most_factor * compressed))
      return;
    throw Error("{} expands too far: the limit is {} times its size; unpack it first", path_,
                most_factor);
  }

  std::string path_;
  std::unique_ptr<gzFile_s, decltype(&gzclose)> file_;
  std::array<char, 1 << 16> block_;
};

void read_log(Source& source, LogImport& log) {
  NcclLogReader nccl(log);
  OsuLogReader osu(log);
  bool blank = true;
  source.for_each_line([&](const Line& line) {
    blank = false;
    log.learn_secrets_from(line.text);
    nccl.read(line);
    osu.read(line);
  });
  nccl.end_table();
  osu.end_table();
  if (blank) throw Error("{} is empty", log.name());
  if (!log.has_tables()) {
    throw Error(
        "{} holds no table of nccl-tests or OSU, and is not a JSON object. Other "
        "tools' formats are not read, and text must be UTF-8, plain or in gzip",
        log.name());
  }
}

/// Absent if the file is a log, whose tables `log` then has.
std::optional<AnyInput> read_any(Source& source, LogImport& log) {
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
    for (const auto& value : row.latency_us) require_time(value.second);
    for (const Measurement& launch : row.launches) {
      if (launch.samples_us.empty()) refuse("has a launch without samples");
      std::for_each(launch.samples_us.begin(), launch.samples_us.end(), require_time);
    }
  }
}

Input checked(Input input, const std::string& name) {
  require_sound_rows(input.results, name);
  rank_variants(input.results.rows);
  input.results = without_secrets(std::move(input.results));
  return input;
}

AnyInput read_one(std::istream& in, const std::string& name, std::uintmax_t size,
                  const LogHints& hints, HintUse& use) {
  Source source(in, name, size);
  LogImport log(hints, use);
  log.begin_file(name);
  std::optional<AnyInput> other = read_any(source, log);
  if (other && std::holds_alternative<JsonFile>(*other)) return std::move(*other);
  return checked(other ? std::get<Input>(std::move(*other)) : log.finish(name), name);
}

/// Collects the files in and below folders. It follows links, and takes each file once.
class FolderWalk {
 public:
  std::set<std::string> files_below(const fs::path& folder) {
    root_ = fs::canonical(folder);
    found_.clear();
    // Links come last, so that a file goes by its own name where it can.
    for (links_ = {folder}; !links_.empty(); links_.pop_front()) visit(links_.front());
    return found_;
  }

 private:
  void visit(const fs::path& path) {
    std::error_code error;
    const fs::path real = fs::canonical(path, error);
    // A broken link is listed, so that its reader says what is wrong with it.
    if (error || (fs::is_regular_file(real) && seen_.insert(real).second)) found_.insert(path);
    const bool is_above_root =
        real != root_ && !root_.lexically_relative(real).string().starts_with("..");
    if (error || !fs::is_directory(real) || is_above_root || !seen_.insert(real).second) return;
    const fs::directory_iterator entries(path, error);
    if (error) throw Error("cannot read the folder {}: {}", path.string(), error.message());
    for (const fs::directory_entry& entry : std::set(begin(entries), end(entries))) {
      if (entry.path().filename().native().starts_with('.')) continue;
      if (entry.is_symlink()) {
        links_.push_back(entry.path());
      } else {
        visit(entry.path());
      }
    }
  }

  fs::path root_;
  std::deque<fs::path> links_;
  std::set<fs::path> seen_;
  std::set<std::string> found_;
};

}  // namespace

void HintUse::require_some_use() const {
  if (!is_borne_out && !first_contradiction.empty()) throw Error("{}", first_contradiction);
}

Input require_rows(AnyInput input) {
  if (const auto* file = std::get_if<JsonFile>(&input))
    throw Error("{}: {}", file->name, why_wrong_format(file->format, FileFormat::results));
  return std::get<Input>(std::move(input));
}

Input read_input(std::istream& in, const std::string& name, std::uintmax_t size,
                 const LogHints& hints) {
  HintUse use;
  Input input = require_rows(read_one(in, name, size, hints, use));
  use.require_some_use();
  return input;
}

Input load_input(const std::string& path, const LogHints& hints) {
  UnzippedFile file(path);
  return read_input(file.stream, path, file.size(), hints);
}

AnyInput open_input(const std::string& path, const LogHints& hints, HintUse& use) {
  UnzippedFile file(path);
  return read_one(file.stream, path, file.size(), hints, use);
}

std::optional<AnyInput> open_runs(const std::string& path, const LogHints& hints, HintUse& use,
                                  const RunSink& take) {
  UnzippedFile file(path);
  Source source(file.stream, path, file.size());
  LogImport log(hints, use, take);
  log.begin_file(path);
  std::optional<AnyInput> other = read_any(source, log);
  if (Input* input = other ? std::get_if<Input>(&*other) : nullptr)
    return checked(std::move(*input), path);
  return other;
}

Input load_logs(const std::vector<std::string>& paths, const LogHints& hints) {
  HintUse use;
  LogImport log(hints, use);
  for (const std::string& path : paths) {
    log.begin_file(path);
    try {
      UnzippedFile file(path);
      Source source(file.stream, path, file.size());
      if (read_any(source, log)) throw Error("{} is no log of nccl-tests or OSU", path);
    } catch (const Error& error) {
      // A name that leads nowhere is a slip of the hand.
      if (std::error_code absent; !fs::exists(fs::symlink_status(path, absent))) throw;
      log.leave_out(error.what());
    }
  }
  use.require_some_use();
  const std::string name = count_of(paths.size(), "file");
  return checked(log.finish(name), name);
}

std::vector<std::string> files_in(const std::vector<std::string>& paths) {
  std::vector<std::string> files;
  FolderWalk walk;
  for (const std::string& path : paths) {
    if (std::error_code absent; !fs::is_directory(path, absent)) {
      files.push_back(path);
      continue;
    }
    const std::set<std::string> found = walk.files_below(path);
    if (found.empty() && FolderWalk().files_below(path).empty())
      throw Error("the folder {} has no file", path);
    files.insert(files.end(), found.begin(), found.end());
  }
  return files;
}

}  // namespace ranksweep
