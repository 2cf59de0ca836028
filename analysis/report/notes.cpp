#include "analysis/report/notes.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "analysis/groups.hpp"
#include "analysis/report/columns.hpp"
#include "core/summary.hpp"

namespace ranksweep {
namespace {

std::vector<std::string> values_in_use(const Results& results,
                                       const std::function<std::string(const Row&)>& field) {
  std::set<std::string> values;
  for (const Row& row : results.rows) values.insert(field(row));
  values.erase("");
  return {values.begin(), values.end()};
}

/// Names rows that broke for the same reason. Many are counted, and only the first is described.
std::vector<std::string> broken_subjects(const Rows& rows) {
  constexpr std::size_t most_described = 3;
  std::vector<std::string> subjects;
  Rows counted;
  for (const Row* row : rows) {
    const std::string subject = fmt::format("{}: {}", name_of(row->status), describe(*row));
    if (const auto kept = find_value(row->latency_us, "median")) {
      subjects.push_back(fmt::format("{} (median {} us before {})", subject, format_number(*kept),
                                     next_repeat_name(*row)));
    } else if (row == rows.front() || rows.size() <= most_described) {
      subjects.push_back(subject);
    } else {
      counted.push_back(row);
    }
  }
  if (!counted.empty())
    subjects.push_back(
        fmt::format("{}: also {}", name_of(counted.front()->status), name_rows(counted)));
  return subjects;
}

Notes broken_rows(const Results& results) {
  Groups<Rows> by_cause;
  for (const Row& row : results.rows) {
    if (is_broken(row.status))
      by_cause[fmt::format("{} {}", name_of(row.status), failure_cause(row.message))].push_back(
          &row);
  }
  Notes notes{.title = "Broken", .is_bad = true};
  for (const auto& [cause, rows] : by_cause)
    notes.entries.push_back({broken_subjects(rows), rows.front()->message});
  return notes;
}

Notes warned_rows(const Results& results) {
  // Messages that quote a row's own values are all different, and would bury the rest.
  constexpr std::size_t most_messages = 3;
  Groups<Groups<Rows>> by_code;
  for (const Row& row : results.rows) {
    for (const Warning& warning : row.warnings) {
      if (warning.calls_for_action()) by_code[warning.code][warning.message].push_back(&row);
    }
  }
  Notes notes{"Warnings"};
  for (const auto& [code, by_message] : by_code) {
    std::size_t shown = 0;
    Rows others;
    for (const auto& [message, rows] : by_message) {
      if (shown++ < most_messages) {
        notes.entries.push_back({{fmt::format("{}: {}", code, name_rows(rows))}, message});
      } else {
        others.insert(others.end(), rows.begin(), rows.end());
      }
    }
    if (others.empty()) continue;
    notes.entries.push_back({{fmt::format("{}: also {}", code, name_rows(others))}, ""});
  }
  return notes;
}

std::string why_unchecked(const Results& results, const Row& row) {
  if (!row.message.empty()) return row.message;
  const auto check = results.settings.find("check");
  if (check != results.settings.end() && check->second == "off") return "the run had --no-check";
  const bool is_imported = !row.latency_us.contains("median");
  return is_imported ? "the imported file shows no check" : "the benchmark declares no check";
}

Notes unchecked_rows(const Results& results) {
  Groups<Rows> by_reason;
  for (const Row& row : results.rows) {
    if (is_unchecked(row)) by_reason[why_unchecked(results, row)].push_back(&row);
  }
  Notes notes{"Unchecked"};
  for (const auto& [reason, rows] : by_reason) notes.entries.push_back({{name_rows(rows)}, reason});
  return notes;
}

Notes rows_in_own_mode(const Results& results) {
  Notes notes{"Other modes"};
  const auto of_sweep = results.settings.find("mode");
  if (of_sweep == results.settings.end()) return notes;
  Groups<Rows> by_mode;
  for (const Row& row : results.rows) {
    if (!row.mode.empty() && row.mode != of_sweep->second) by_mode[row.mode].push_back(&row);
  }
  for (const auto& [mode, rows] : by_mode) {
    notes.entries.push_back(
        {{name_rows(rows)},
         fmt::format("timed in {} mode, and not in {} mode", mode, of_sweep->second)});
  }
  return notes;
}

Notes skipped_rows(const Results& results) {
  Groups<Rows> by_reason;
  for (const Row& row : results.rows) {
    if (row.status == Status::skipped) by_reason[row.message].push_back(&row);
  }
  Notes notes{"Skipped"};
  for (const auto& [reason, rows] : by_reason) notes.entries.push_back({{name_rows(rows)}, reason});
  return notes;
}

Notes planned_rows(const Results& results) {
  Groups<Rows> by_job;
  for (const Row& row : results.rows) {
    if (row.status != Status::planned) continue;
    const auto ranks = count_of(static_cast<std::size_t>(row.world_size), "rank");
    by_job[row.benchmark + ", " + ranks].push_back(&row);
  }
  Notes notes{"Not run"};
  for (const auto& [what, rows] : by_job) {
    notes.entries.push_back({{fmt::format("{}: {}", what, count_of(rows.size(), "row"))}, ""});
  }
  return notes;
}

}  // namespace

Metadata main_metadata(const Results& results) {
  const Environment& environment = results.environment;
  std::vector<std::string> backends = values_in_use(results, &Row::backend);
  for (std::string& backend : backends) {
    if (backend == name_of(Backend::host)) backend += " (CPU ranks: these are not GPU results)";
  }
  std::string devices = counted_names(environment.devices);
  if (environment.hosts.size() > 1) devices += " on " + count_of(environment.hosts.size(), "host");

  std::vector<std::string> versions;
  for (const auto& [name, version] : environment.versions) {
    versions.push_back(fmt::format("{} {}", name, version));
  }
  std::vector<std::string> method;
  for (const auto& mode : values_in_use(results, &Row::mode)) method.push_back(mode + " mode");
  // A running sweep prints this before it knows the rows. One that is partly warm has a warning.
  for (const auto& cache : values_in_use(results, &Row::asked_cache))
    method.push_back(cache + " cache");
  const auto launches = results.settings.find("launches");
  if (launches != results.settings.end() && launches->second != "1") {
    method.push_back(launches->second + " launches");
  }

  Metadata metadata{{"back end", join(backends)},
                    {"devices", devices},
                    {"versions", join(versions)},
                    {"timing", join(method)}};
  std::erase_if(metadata, [](const MetadataEntry& entry) { return entry.value.empty(); });
  return metadata;
}

Metadata all_metadata(const Results& results) {
  const Environment& environment = results.environment;
  Metadata metadata{{"back end", join(values_in_use(results, &Row::backend))},
                    {"devices", counted_names(environment.devices)},
                    {"hosts", counted_names(environment.hosts)},
                    {"mode", join(values_in_use(results, &Row::mode))},
                    {"cache", join(values_in_use(results, &Row::cache))}};
  std::erase_if(metadata, [](const MetadataEntry& entry) { return entry.value.empty(); });
  for (const auto& [name, version] : environment.versions) {
    metadata.push_back({name + " version", version});
  }
  for (const auto& [name, value] : results.settings) {
    const bool rows_say_it = name == "backend" || name == "mode" || name == "cache";
    if (!rows_say_it && !value.empty()) metadata.push_back({name, value});
  }
  for (const auto& [name, value] : environment.variables) {
    metadata.push_back({name, value.empty() ? "(empty)" : value});
  }
  return metadata;
}

std::string name_rows(const Rows& rows) {
  if (rows.size() == 1) return describe(*rows.front());
  Groups<bool> seen;
  for (const Row* row : rows) seen[row->benchmark + "/" + row->variant_text()] = true;
  return fmt::format("{} of {}", count_of(rows.size(), "row"), join(seen.keys()));
}

std::string_view failure_cause(std::string_view message) {
  const std::size_t log = message.find('\n');
  const bool has_log = log != std::string_view::npos && message.find("cannot compile ") < log;
  return has_log ? message.substr(log) : message;
}

std::vector<Notes> problems(const Results& results) {
  std::vector<Notes> all{broken_rows(results),      warned_rows(results),  unchecked_rows(results),
                         rows_in_own_mode(results), skipped_rows(results), planned_rows(results)};
  std::erase_if(all, [](const Notes& notes) { return notes.entries.empty(); });
  return all;
}

std::string legend(const Rows& rows) {
  bool warned = false;
  bool unclear = false;
  bool imprecise = false;
  bool wide = false;
  bool within_launch = false;
  for (const Row* row : rows) {
    if (row->status != Status::ok) continue;
    within_launch |= row->is_within_launch();
    wide |= has_wide_interval(*row);
    warned |= has_warning_mark(*row);
    unclear |= row->speedup && is_unclear(*row->speedup);
    imprecise |= (row->speedup && !interval_of(*row->speedup)) ||
                 (row->latency_us.contains("median") && !row->median_interval_us);
  }
  std::vector<std::string> marks;
  if (within_launch) {
    marks.push_back(fmt::format(
        "{} the interval leaves out the variation between runs, so another run may differ",
        within_launch_mark));
  }
  if (unclear) marks.push_back(fmt::format("{} the 95% interval includes 1", unclear_mark));
  if (wide) marks.push_back(fmt::format("{}: beyond ±{}%", wide_interval, widest_interval_pct));
  if (imprecise) {
    marks.push_back(fmt::format("{} too few samples for an interval", unknown_precision));
  }
  if (warned) marks.push_back(fmt::format("{} the row has a warning", warning_mark));
  return join(marks, "; ");
}

std::string totals(const Results& results) {
  std::map<Status, std::size_t> counts;
  for (const Row& row : results.rows) ++counts[row.status];
  std::vector<std::string> pieces;
  pieces.reserve(counts.size());
  for (const auto& [status, count] : counts) {
    pieces.push_back(fmt::format("{} {}", count, status_word(status)));
  }
  const auto unchecked = std::ranges::count_if(results.rows, is_unchecked);
  return fmt::format("{}{}{}{}{}", count_of(results.rows.size(), "row"), pieces.empty() ? "" : ": ",
                     join(pieces), results.complete ? "" : "; the run is incomplete",
                     unchecked == 0 ? "" : fmt::format("; {} unchecked", unchecked));
}

}  // namespace ranksweep
