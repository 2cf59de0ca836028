#include "launcher/sweep/kept_file.hpp"

#include <set>

#include "core/errors.hpp"

namespace ranksweep {

TextByName conditions_of(const Environment& environment, TextByName settings) {
  TextByName conditions = std::move(settings);
  for (const auto& [name, version] : environment.versions) conditions[name + " version"] = version;
  const std::set models(environment.devices.begin(), environment.devices.end());
  conditions["device"] = join({models.begin(), models.end()});
  return conditions;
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

KeptFile::KeptFile(const std::optional<fs::path>& path, bool resumes, Console& console)
    : console_(console) {
  if (resumes && (!path || is_stream(*path)))
    throw Error("--resume needs the --json FILE to go on with");
  if (!path) return;
  if (is_stream(*path)) {
    stream_ = path;
    return;
  }
  file_.emplace(*path);
  has_earlier_run_ = resumes && fs::exists(*path) && !fs::is_empty(*path);
  if (resumes && !has_earlier_run_) console.note("there is nothing to resume; starting afresh");
  if (!has_earlier_run_) spare_if_worth_keeping();
}

void KeptFile::require_same(const TextByName& earlier, const TextByName& now) const {
  if (const auto changes = changes_between(earlier, now); !changes.empty())
    throw Error("cannot resume {}: {}", file_->path().string(), join(changes, "; "));
}

void KeptFile::keep_earlier_aside() {
  if (!spares_earlier_file_) return;
  console_.note(file_->keep_aside());
  spares_earlier_file_ = false;
  // First, so that no crash can leave another run's journal beside this run's file.
  if (!has_earlier_run_) file_->clear_journal();
}

void KeptFile::write_to_stream(const Writer& write) const {
  if (stream_) write_output(*stream_, write);
}

void KeptFile::save(const Writer& write, bool is_last) {
  if (is_last) write_to_stream(write);
  if (!file_) return;
  keep_earlier_aside();
  replace_file(file_->path(), write);
}

}  // namespace ranksweep
