#include "launcher/output/checkpoint.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>
#include <utility>

#include <fmt/chrono.h>

#include "core/errors.hpp"
#include "core/hash.hpp"
#include "core/results_file.hpp"
#include "core/secrets.hpp"
#include "core/text.hpp"

namespace ranksweep {
namespace {

struct IndexedRow {
  std::size_t index = 0;
  Row row;
};

RANKSWEEP_JSON_FIELDS(IndexedRow, index, row)

fs::path journal_beside(const fs::path& file) { return file.string() + ".journal"; }

void copy_durably(const fs::path& from, const fs::path& to) {
  std::error_code error;
  if (!fs::copy_file(from, to, error)) {
    const std::string reason = error.message();
    if (error != std::errc::file_exists) fs::remove(to, error);
    throw Error("cannot keep {} as {}: {}", from.string(), to.string(), reason);
  }
  append_to_file(to, "", Durability::synced);
  fs::last_write_time(to, fs::last_write_time(from), error);
}

/// A run's file, with its journal and its backups.
struct PastRun {
  fs::path file;
  std::vector<fs::path> parts;
  fs::file_time_type changed = fs::file_time_type::min();
  std::uintmax_t bytes = 0;
};

/// Whether `name` is one that `History::add` gives. Other files in the folder are the user's.
bool is_history_name(const std::string& name) {
  constexpr std::string_view shape = "########-######-########-####.json";
  return std::ranges::equal(name, shape, [](unsigned char c, unsigned char wanted) {
    return wanted == '#' ? std::isxdigit(c) != 0 : c == wanted;
  });
}

/// This user's, the newest first. A cache folder may be shared.
std::vector<PastRun> past_runs(const fs::path& folder) {
  std::map<std::string, PastRun> by_name;
  std::error_code absent;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, absent)) {
    const std::string part = entry.path().filename();
    const std::string name = part.substr(0, part.find(".json")) + ".json";
    struct stat status {};
    if (!is_history_name(name) || stat(entry.path().c_str(), &status) != 0 ||
        status.st_uid != geteuid())
      continue;
    PastRun& run = by_name[name];
    run.file = folder / name;
    run.parts.push_back(entry.path());
    std::error_code gone;
    run.changed = std::max(run.changed, entry.last_write_time(gone));
    run.bytes += static_cast<std::uintmax_t>(status.st_size);
  }
  std::vector<PastRun> runs;
  runs.reserve(by_name.size());
  for (auto& [name, run] : by_name) runs.push_back(std::move(run));
  std::ranges::sort(runs, std::greater(), &PastRun::changed);
  return runs;
}

void make_room_for_one(const std::vector<PastRun>& runs) {
  std::uintmax_t bytes = 0;
  for (std::size_t newer = 0; newer < runs.size(); ++newer) {
    const PastRun& run = runs[newer];
    bytes += run.bytes;
    const bool fits =
        newer == 0 || (newer + 1 < History::most_runs && bytes <= History::most_bytes);
    // A run that is still going holds the lock on its journal.
    if (fits || FileLock(run.file.string() + ".journal").is_refused()) continue;
    std::error_code gone;
    for (const fs::path& part : run.parts) fs::remove(part, gone);
  }
}

std::string mark_of(const std::string& description) {
  return fmt::format("-{:.8}-", digest(description));
}

}  // namespace

ResultFile::ResultFile(fs::path path)
    : path_(std::move(path)), journal_(journal_beside(behind_links(path_))) {
  do {
    append_to_file(journal_, "", Durability::buffered);
    if (lock_.emplace(journal_).is_refused()) {
      throw Error("another sweep is writing {}; give this one a --json of its own", path_.string());
    }
    // A sweep that ended just now may have removed the journal that was locked.
  } while (!lock_->is_on(journal_));
  std::error_code ignored;
  if (fs::exists(path_)) fs::permissions(journal_, fs::status(path_).permissions(), ignored);
}

ResultFile::~ResultFile() {
  std::error_code ignored;
  if (!has_journal()) fs::remove(journal_, ignored);
}

bool ResultFile::has_journal() const {
  std::error_code absent;
  return !fs::is_empty(journal_, absent) && !absent;
}

Results ResultFile::load() const {
  Results results = load_results(path_);
  std::string journal = read_file_if_present(journal_);
  for (const std::string& line : take_lines(journal)) {
    std::vector<IndexedRow> rows;
    try {
      Json::parse(line).at("rows").get_to(rows);
    } catch (const std::exception&) {
      // A power cut can leave a line half written; its rows run again.
      continue;
    }
    for (auto& [index, row] : rows) {
      const bool fits =
          index < results.rows.size() && row_identity(row) == row_identity(results.rows[index]);
      if (fits) results.rows[index] = std::move(row);
    }
  }
  return results;
}

bool ResultFile::has_content() const {
  return has_journal() || (fs::exists(path_) && !fs::is_empty(path_));
}

bool ResultFile::holds_only_a_plan() const try {
  const auto is_unmeasured = [](const Row& row) {
    return (row.status == Status::planned || row.status == Status::skipped) && row.launches.empty();
  };
  return !has_journal() && std::ranges::all_of(load_results(path_).rows, is_unmeasured);
} catch (const Error&) {
  return false;
}

std::string ResultFile::back_up() const {
  for (int number = 1;; ++number) {
    const fs::path kept = fmt::format("{}.{}", path_.string(), number);
    if (fs::exists(fs::symlink_status(kept)) || fs::exists(journal_beside(kept))) continue;
    if (has_journal()) copy_durably(journal_, journal_beside(kept));
    const bool has_file = fs::exists(path_);
    if (has_file) copy_durably(path_, kept);
    return fmt::format("what {} held is kept as {}", path_.string(),
                       (has_file ? kept : journal_beside(kept)).string());
  }
}

std::string ResultFile::journal_line(const Results& results, CaseRows rows) {
  Json line;
  for (std::size_t index = rows.first; index < rows.end(); ++index)
    line["rows"].push_back(IndexedRow{index, results.rows[index]});
  return dump(line) + '\n';
}

void ResultFile::append_to_journal(std::string_view lines) const {
  append_to_file(journal_, lines, Durability::synced);
}

void ResultFile::clear_journal() const {
  if (has_journal()) fs::resize_file(journal_, 0);
}

std::optional<fs::path> History::find(const std::string& description) const {
  const std::string mark = mark_of(description);
  for (const PastRun& run : past_runs(folder_)) {
    if (run.file.filename().string().find(mark) != std::string::npos && fs::exists(run.file))
      return run.file;
  }
  return std::nullopt;
}

fs::path History::add(const std::string& description) const {
  std::error_code error;
  fs::create_directories(folder_, error);
  if (error) throw Error("cannot create {}: {}", folder_.string(), error.message());
  make_room_for_one(past_runs(folder_));
  return folder_ / fmt::format("{:%Y%m%d-%H%M%S}{}{:04x}.json", fmt::localtime(std::time(nullptr)),
                               mark_of(description), std::random_device()() & 0xffff);
}

TextByName conditions_of(const Environment& environment, TextByName settings) {
  TextByName conditions = std::move(settings);
  for (const auto& [name, version] : environment.versions) conditions[name + " version"] = version;
  for (const auto& [name, value] : without_per_job_variables(environment.variables)) {
    if (!conditions.contains("env " + name)) conditions[name] = value;
  }
  const std::set models(environment.devices.begin(), environment.devices.end());
  conditions["device"] = join({models.begin(), models.end()});
  return conditions;
}

std::string description_of(const Environment& environment, TextByName settings) {
  settings = conditions_of({.variables = environment.variables}, std::move(settings));
  settings.erase("build");
  std::string text;
  for (const auto& [name, value] : settings) text += fmt::format("{}={}\n", name, value);
  return text;
}

std::vector<std::string> changes_between(const TextByName& earlier, const TextByName& now) {
  TextByName names = now;
  names.insert(earlier.begin(), earlier.end());
  std::vector<std::string> changes;
  for (const auto& entry : names) {
    const auto value_in = [&](const TextByName& values) {
      const auto found = values.find(entry.first);
      return found == values.end() ? "unset" : found->second;
    };
    if (value_in(earlier) == value_in(now)) continue;
    changes.push_back(fmt::format("its {} is {}, and now it is {}", entry.first, value_in(earlier),
                                  value_in(now)));
  }
  return changes;
}

Checkpoint::Checkpoint(const OutputPlace& place, const std::string& description, Console& console)
    : console_(console), is_in_history_(!place.json && place.history) {
  std::optional<fs::path> path = place.json;
  if (is_in_history_ && place.resumes) path = place.history->find(description);
  if (is_in_history_ && !path && !place.is_dry_run) path = place.history->add(description);
  if (path && is_stream(*path)) {
    if (place.resumes) throw Error("--resume needs the --json FILE to go on with");
    stream_ = path;
    return;
  }
  if (path) file_.emplace(*path);
  has_earlier_run_ = place.resumes && path && fs::exists(*path) && !fs::is_empty(*path);
  if (place.resumes && !has_earlier_run_)
    console.note("there is nothing to resume; starting afresh");
  needs_backup_ = !has_earlier_run_ && file_ && file_->has_content();
}

void Checkpoint::require_same(const TextByName& earlier, const TextByName& now) const {
  if (const auto changes = changes_between(earlier, now); !changes.empty())
    throw Error("cannot resume {}: {}", file_->path().string(), join(changes, "; "));
}

void Checkpoint::note_place_in_history() const {
  if (is_in_history_ && has_written_) console_.note("the results are in " + file_->path().string());
}

void Checkpoint::prepare_to_write() {
  if (!std::exchange(has_written_, true) && is_in_history_)
    console_.note("saving the results in " + file_->path().string());
  if (!needs_backup_) return;
  console_.note(file_->back_up());
  needs_backup_ = false;
  // First, so that no crash can leave another run's journal beside this run's file.
  if (!has_earlier_run_) file_->clear_journal();
}

void Checkpoint::write_to_stream(const Writer& write) const {
  if (stream_) write_output(*stream_, write);
}

void Checkpoint::save(const Writer& write, bool is_last) {
  if (is_last) write_to_stream(write);
  if (!file_) return;
  prepare_to_write();
  replace_file(file_->path(), write);
}

}  // namespace ranksweep
