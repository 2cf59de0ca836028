#include "analysis/tune/exports.hpp"

#include <algorithm>
#include <set>

#include "analysis/report/display.hpp"
#include "core/errors.hpp"
#include "core/json.hpp"
#include "core/nccl_programs.hpp"

namespace ranksweep {
namespace {

[[noreturn]] void refuse(ExportKind kind, const TuningSubject& subject, const std::string& why) {
  throw Error("{}", printable(fmt::format("--export {} cannot take {}: {}", name_of(kind),
                                          subject.title(), why)));
}

/// Throws unless the table chooses among the library's algorithms by size.
const AlgorithmMenu& menu_of(ExportKind kind, const RuleTable& table) {
  const Backend backend = kind == ExportKind::open_mpi ? Backend::host : Backend::cuda;
  const std::string library = backend == Backend::host ? "mpi" : "nccl";
  const TuningRule& first = *table.front();
  const auto collective = shape_of_program(first.benchmark);
  const AlgorithmMenu* menu = collective && to_string(*collective) == first.benchmark
                                  ? find_menu(backend, *collective)
                                  : nullptr;
  if (first.backend != name_of(backend))
    refuse(kind, first, fmt::format("it is for the {} back end", name_of(backend)));
  if (menu == nullptr || first.axis != "bytes")
    refuse(kind, first, "the library has no rules for that by size");
  for (const TuningRule* rule : table) {
    const bool is_algorithm =
        rule->variant.starts_with(library + "@") && menu->number_of(algorithm_of(*rule)) > 0;
    if (rule->variant != library && !is_algorithm) {
      refuse(kind, first,
             fmt::format("{} is none of {}; tune with this export, and without --variant",
                         rule->name, join(menu->algorithms)));
    }
  }
  return *menu;
}

/// Empty for a rule that can be exported.
std::string why_left_out(ExportKind kind, const TuningRule& rule, const Tuning& tuning) {
  if (kind == ExportKind::open_mpi) return why_unsafe_in_open_mpi(rule);
  if (algorithm_of(rule).empty()) return "";
  if (rule.over == "nccl" && rule.speedup.value_or(1) < 1)
    return rule.name + " was slower than NCCL's own choice";
  if (nccl_nodes_of(rule, tuning)) return "";
  return "the tuning does not say how many nodes NCCL counted in these hosts; tune again with "
         "this export, and without --resume";
}

struct LibraryExport {
  LibraryRules rules;
  std::vector<std::string> notes;
};

LibraryExport export_for_library(ExportKind kind, const Tuning& tuning) {
  LibraryExport chosen;
  std::set<std::pair<const AlgorithmMenu*, int>> seen;
  std::string last_reason;
  for (const auto& table : tuning.tables()) {
    const TuningRule& first = *table.front();
    const AlgorithmMenu* menu = &menu_of(kind, table);
    if (!seen.emplace(menu, first.world_size).second) {
      refuse(kind, first,
             "it has one table for each collective and world size; give the other axes one value");
    }
    for (const TuningRule* rule : table) {
      const std::string why = why_left_out(kind, *rule, tuning);
      if (why.empty()) {
        chosen.rules[menu][first.world_size].push_back(rule);
        continue;
      }
      last_reason = why;
      const std::string note = fmt::format("left out of the export: {}: {}", first.title(), why);
      if (std::ranges::count(chosen.notes, note) == 0) chosen.notes.push_back(note);
    }
  }
  if (chosen.rules.empty() && !last_reason.empty()) refuse(kind, tuning.rules.back(), last_reason);
  return chosen;
}

}  // namespace

std::string tuned_on(const Tuning& tuning) {
  const auto setting = [&](const char* name) {
    return tuning.settings.contains(name) ? tuning.settings.at(name) : "unknown";
  };
  return fmt::format(
      "Tuned on {}{}, in {} mode with a {} cache.", counted_names(tuning.environment.devices),
      setting("backend") == name_of(Backend::host) ? " (CPU ranks: these are not GPU results)" : "",
      setting("mode"), setting("cache"));
}

std::string comment_text(std::string_view text) {
  const std::string quoted = Json(text).dump(-1, ' ', true, Json::error_handler_t::replace);
  return quoted.substr(1, quoted.size() - 2);
}

std::string remark_on(const TuningRule& rule, const char* comment_start) {
  std::string text = rule.check == Check::passed ? "" : " Its results are unchecked.";
  if (rule.speedup && rule.name != rule.over)
    text += fmt::format(" {:.2f}x over {}.", *rule.speedup, comment_text(rule.over));
  return text.empty() ? "" : fmt::format("  {}{}", comment_start, text);
}

std::string algorithm_of(const TuningRule& rule) {
  const std::size_t at = rule.variant.find('@');
  return at == std::string::npos ? "" : rule.variant.substr(at + 1);
}

void require_exportable(ExportKind kind, const Tuning& tuning) {
  if (is_for_library(kind)) export_for_library(kind, tuning);
}

std::vector<std::string> write_export(std::ostream& out, ExportKind kind, const Tuning& tuning) {
  if (!is_for_library(kind)) {
    (kind == ExportKind::python ? write_python_function : write_cpp_function)(out, tuning);
    return {};
  }
  LibraryExport chosen = export_for_library(kind, tuning);
  if (kind == ExportKind::nccl_plugin) {
    write_nccl_plugin(out, tuning, chosen.rules);
    return chosen.notes;
  }
  write_open_mpi_rules(out, tuning, chosen.rules);
  if (tuning.environment.hosts.size() > 1) {
    chosen.notes.emplace_back(
        "between hosts, Open MPI 5 ignores these rules unless it has --mca coll ^han");
  }
  return chosen.notes;
}

}  // namespace ranksweep
