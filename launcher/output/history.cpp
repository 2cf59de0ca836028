#include "launcher/output/history.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <random>

#include <fmt/chrono.h>

#include "core/errors.hpp"
#include "core/file_lock.hpp"
#include "core/hash.hpp"
#include "core/text.hpp"

namespace ranksweep {
namespace {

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

}  // namespace ranksweep
