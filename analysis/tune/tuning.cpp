#include "analysis/tune/tuning.hpp"

#include "analysis/input/document.hpp"
#include "analysis/report/groups.hpp"
#include "core/errors.hpp"

namespace ranksweep {

RANKSWEEP_JSON_FIELDS(TuningRule, benchmark, backend, world_size, params, axis, from, to, variant,
                      config, name, speedup, over, gives_away, check)
RANKSWEEP_JSON_FIELDS(TuningCurve, benchmark, backend, world_size, params, axis, name, sizes,
                      latency_us)
RANKSWEEP_JSON_FIELDS(LostCandidate, benchmark, backend, world_size, params, axis, name, status,
                      message)
RANKSWEEP_JSON_FIELDS(Lap, status, check, message, latency_us)
RANKSWEEP_JSON_FIELDS(Tuning, complete, environment, settings, rules, lost, notes, curves, steps)

namespace {

constexpr const char* tuning_format = "ranksweep-tuning";

void require_sound(const Tuning& tuning) {
  for (const auto& table : tuning.tables()) {
    std::optional<std::int64_t> end;
    for (const TuningRule* rule : table) {
      parse_name<Backend>(rule->backend);
      if (rule->world_size < 1 || rule->from > rule->to || (end && rule->from - 1 != *end))
        throw Error("the rules of {} do not rise without gaps", rule->title());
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

void write_tuning(std::ostream& out, const Tuning& tuning) {
  write_document(out, tuning_format, tuning);
}

bool is_tuning_file(const std::string& path) { return is_document(path, tuning_format); }

Tuning load_tuning(const std::string& path) {
  Tuning tuning;
  read_document(path, tuning_format, [&](const Json& json) {
    tuning = json.get<Tuning>();
    require_sound(tuning);
  });
  return tuning;
}

}  // namespace ranksweep
