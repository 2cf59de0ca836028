#include "analysis/tune/exports.hpp"

#include <ostream>
#include <set>

#include "analysis/report/display.hpp"
#include "core/algorithms.hpp"
#include "core/errors.hpp"
#include "core/nccl_programs.hpp"

namespace ranksweep {
namespace {

Backend backend_for(ExportKind kind) {
  return kind == ExportKind::open_mpi ? Backend::host : Backend::cuda;
}

/// By world size.
using RulesOfCollective = std::map<int, RuleTable>;

std::string algorithm_of(const TuningRule& rule) {
  const std::size_t at = rule.variant.find('@');
  return at == std::string::npos ? "" : rule.variant.substr(at + 1);
}

std::map<const AlgorithmMenu*, RulesOfCollective> rules_for_library(ExportKind kind,
                                                                    const Tuning& tuning) {
  const Backend backend = backend_for(kind);
  std::map<const AlgorithmMenu*, RulesOfCollective> all;
  for (const auto& table : tuning.tables()) {
    const TuningRule& first = *table.front();
    const auto refuse = [&](const std::string& why) {
      throw Error("--export {} cannot take {}: {}", name_of(kind), first.title(), why);
    };
    const auto collective = shape_of_program(first.benchmark);
    const AlgorithmMenu* menu = collective && to_string(*collective) == first.benchmark
                                    ? find_menu(backend, *collective)
                                    : nullptr;
    if (first.backend != name_of(backend))
      refuse(fmt::format("it is for the {} back end", name_of(backend)));
    if (menu == nullptr || first.axis != "bytes")
      refuse("the library has no rules for that by size");
    if (!all[menu].emplace(first.world_size, table).second)
      refuse("it has one table for each collective and world size; give the other axes one value");
    for (const TuningRule* rule : table) {
      const bool is_default = backend == Backend::host && rule->variant == "mpi";
      const bool is_algorithm =
          rule->variant.starts_with(backend == Backend::host ? "mpi@" : "nccl@") &&
          menu->number_of(algorithm_of(*rule)) > 0;
      if (!is_default && !is_algorithm) {
        refuse(fmt::format("{} is none of {}; tune with this export, and without --variant",
                           rule->name, join(menu->algorithms)));
      }
    }
  }
  return all;
}

/// Outside the sizes that were tuned, Open MPI chooses.
std::string open_mpi_lines(const AlgorithmMenu& menu, const RuleTable& rules) {
  std::map<std::int64_t, std::string> from_size{{0, ""}};
  for (const TuningRule* rule : rules) {
    from_size[rule->from] = algorithm_of(*rule);
    from_size[rule->to + 1] = "";
  }
  std::string lines =
      fmt::format("{} # rules: from bytes, algorithm, fan-out, segment\n", from_size.size());
  for (const auto& [size, algorithm] : from_size) {
    // The fan-out that a chain has when it is asked for by name, as it was when it was timed.
    lines += fmt::format("{} {} {} 0 # {}\n", size, menu.number_of(algorithm),
                         algorithm == "chain" ? 4 : 0, algorithm.empty() ? "built-in" : algorithm);
  }
  return lines;
}

std::string write_open_mpi_rules(std::ostream& out, const Tuning& tuning) {
  auto all = rules_for_library(ExportKind::open_mpi, tuning);
  constexpr const char* usage =
      "--mca coll_tuned_use_dynamic_rules 1 --mca coll_tuned_dynamic_rules_filename FILE";
  out << fmt::format("# {}\n# mpirun {}\n{} # collectives\n", printable(tuned_on(tuning)), usage,
                     all.size());
  for (auto& [menu, by_world_size] : all) {
    // A world size's rules would also hold for larger ones, and the first's for smaller ones.
    for (const auto& [ranks, rules] : RulesOfCollective(by_world_size))
      by_world_size.try_emplace(ranks + 1);
    by_world_size.try_emplace(1);
    out << fmt::format("{} # {}\n{} # world sizes\n", menu->id, menu->name, by_world_size.size());
    for (const auto& [ranks, rules] : by_world_size)
      out << ranks << " # ranks, and more\n" << open_mpi_lines(*menu, rules);
  }
  if (tuning.environment.hosts.size() < 2) return "";
  return "between hosts, Open MPI 5 passes over these rules unless it has --mca coll ^han";
}

int hosts_at(const Tuning& tuning, int world_size) {
  std::set<std::string> hosts;
  for (const RankPlacement& place : tuning.environment.ranks) {
    if (place.world_size == world_size) hosts.insert(place.host);
  }
  return hosts.empty() ? -1 : static_cast<int>(hosts.size());
}

std::string write_nccl_tuner_rules(std::ostream& out, const Tuning& tuning) {
  auto all = rules_for_library(ExportKind::nccl_tuner, tuning);
  // The plugin reads lines of up to 255 characters.
  out << fmt::format("# {:.250}\n", printable(tuned_on(tuning)))
      << "# collective,from,to,algorithm,protocol,channels (0: NCCL's choice),nodes,ranks\n";
  const auto line = [&](const AlgorithmMenu& menu, std::int64_t from, std::uint64_t to,
                        const std::string& algorithm, int hosts, int ranks) {
    out << fmt::format("{},{},{},{},0,{},{}\n", menu.name, from, to,
                       replace_all(algorithm, "/", ","), hosts, ranks);
  };
  for (const auto& [menu, by_world_size] : all) {
    for (const auto& [ranks, rules] : by_world_size) {
      for (const TuningRule* rule : rules) {
        line(*menu, rule == rules.front() ? 0 : rule->from,
             rule == rules.back() ? UINT64_MAX : std::uint64_t(rule->to), algorithm_of(*rule),
             hosts_at(tuning, ranks), ranks);
      }
    }
  }
  out << "# Not tuned. Without a rule, the plugin would give these calls one channel.\n";
  std::vector<std::string> untuned;
  for (const AlgorithmMenu& menu : algorithm_menus(Backend::cuda)) {
    line(menu, 0, 64 << 10, "ring/ll", -1, -1);
    line(menu, 0, UINT64_MAX, "ring/simple", -1, -1);
    if (!all.contains(&menu)) untuned.emplace_back(to_string(menu.collective));
  }
  untuned.emplace_back("other numbers of ranks or hosts");
  return "NCCL's example tuner cannot leave a call to NCCL, so these get a ring, which may be "
         "slower: " +
         join(untuned);
}

}  // namespace

std::string tuned_on(const Tuning& tuning) {
  const auto setting = [&](const char* name) {
    return tuning.settings.contains(name) ? tuning.settings.at(name) : "unknown";
  };
  return fmt::format(
      "Tuned on {}{}, in {} mode with a {} cache.", counted_names(tuning.environment.devices),
      setting("backend") == name_of(Backend::host) ? " (CPU ranks: these are not GPU figures)" : "",
      setting("mode"), setting("cache"));
}

void require_exportable(ExportKind kind, const Tuning& tuning) {
  if (is_for_library(kind)) rules_for_library(kind, tuning);
}

std::string write_export(std::ostream& out, ExportKind kind, const Tuning& tuning) {
  if (kind == ExportKind::open_mpi) return write_open_mpi_rules(out, tuning);
  if (kind == ExportKind::nccl_tuner) return write_nccl_tuner_rules(out, tuning);
  (kind == ExportKind::python ? write_python_function : write_cpp_function)(out, tuning);
  return "";
}

}  // namespace ranksweep
