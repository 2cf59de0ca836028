#include "launcher/output/checkpoint.hpp"

#include <set>
#include <utility>

#include "core/errors.hpp"
#include "core/variables.hpp"

namespace ranksweep {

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
