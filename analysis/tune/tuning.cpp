#include "analysis/tune/tuning.hpp"

#include <algorithm>
#include <set>

#include "analysis/groups.hpp"
#include "core/errors.hpp"

namespace ranksweep {

RANKSWEEP_JSON_FIELDS(TuningRule, benchmark, backend, world_size, params, axis, from, to, variant,
                      config, name, speedup, over, gives_away, check, nccl_nodes)
RANKSWEEP_JSON_FIELDS(TuningCurve, benchmark, backend, world_size, params, axis, name, sizes,
                      latency_us)
RANKSWEEP_JSON_FIELDS(LostCandidate, benchmark, backend, world_size, params, axis, name, status,
                      message)
RANKSWEEP_JSON_FIELDS(Timing, status, check, message, latency_us, nccl_nodes)
RANKSWEEP_JSON_FIELDS(Tuning, complete, environment, settings, rules, lost, notes, curves, steps)

namespace {

void require_sound(const Tuning& tuning) {
  for (const auto& table : tuning.tables()) {
    std::optional<std::int64_t> end;
    for (const TuningRule* rule : table) {
      parse_name<Backend>(rule->backend);
      if (rule->world_size < 1 || rule->from > rule->to || (end && rule->from <= *end))
        throw Error("the rules of {} overlap, or do not rise", rule->title());
      end = rule->to;
    }
  }
  for (const TuningCurve& curve : tuning.curves) {
    if (curve.sizes.size() != curve.latency_us.size())
      throw Error("the curve of {} has not one latency for each size", curve.name);
  }
}

}  // namespace

std::string TuningSubject::title() const {
  return fmt::format("{}, {}{}{}", benchmark, count_of(std::size_t(world_size), "rank"),
                     params.empty() ? "" : ", ", format_params(params));
}

std::vector<RuleTable> Tuning::tables() const {
  Groups<RuleTable> by_subject;
  for (const TuningRule& rule : rules) by_subject[rule.title()].push_back(&rule);
  std::vector<RuleTable> all;
  for (auto& [title, table] : by_subject) all.push_back(std::move(table));
  return all;
}

Tuning with_earlier_tables(Tuning tuning, const Tuning& earlier) {
  std::set<std::string> titles;
  for (const TuningRule& rule : earlier.rules) titles.insert(rule.title());
  for (const TuningRule& rule : tuning.rules) titles.erase(rule.title());
  const auto is_kept = [&](const TuningSubject& item) { return titles.contains(item.title()); };
  std::ranges::copy_if(earlier.rules, std::back_inserter(tuning.rules), is_kept);
  std::ranges::copy_if(earlier.curves, std::back_inserter(tuning.curves), is_kept);
  std::ranges::copy_if(earlier.lost, std::back_inserter(tuning.lost), is_kept);
  for (const std::string& note : earlier.notes) {
    const auto is_about = [&](const std::string& title) { return note.starts_with(title + ": "); };
    if (std::ranges::any_of(titles, is_about) && std::ranges::count(tuning.notes, note) == 0)
      tuning.notes.push_back(note);
  }
  if (!titles.empty() && !earlier.complete) tuning.complete = false;
  return tuning;
}

void write_tuning(std::ostream& out, const Tuning& tuning) {
  write_json_file(out, FileFormat::tuning, tuning);
}

Tuning tuning_from(const JsonFile& file) {
  Tuning tuning;
  file.read_as(FileFormat::tuning, [&](const Json& json) { require_sound(json.get_to(tuning)); });
  return tuning;
}

Tuning load_tuning(const std::string& path) { return tuning_from(load_json_file(path)); }

}  // namespace ranksweep
