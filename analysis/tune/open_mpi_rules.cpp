// The rules as the file that Open MPI's `tuned` component reads.
#include <algorithm>
#include <ostream>

#include <fmt/format.h>

#include "analysis/tune/exports.hpp"

namespace ranksweep {
namespace {

/// Outside the sizes that were tuned, Open MPI chooses.
std::string open_mpi_lines(const AlgorithmMenu& menu, const RuleTable& rules) {
  std::map<std::int64_t, const TuningRule*> from_size{{0, nullptr}};
  for (const TuningRule* rule : rules) {
    from_size[rule->from] = rule;
    from_size[rule->to + 1] = nullptr;
  }
  std::string lines =
      fmt::format("{} # rules: from bytes, algorithm, fan-out, segment\n", from_size.size());
  for (const auto& [size, rule] : from_size) {
    const std::string algorithm = rule != nullptr ? algorithm_of(*rule) : "";
    // The fan-out that a chain has when it is asked for by name, as it was when it was timed.
    lines += fmt::format("{} {} {} 0 # {}{}\n", size, menu.number_of(algorithm),
                         algorithm == "chain" ? 4 : 0, algorithm.empty() ? "built-in" : algorithm,
                         rule != nullptr ? remark_on(*rule, "#") : "");
  }
  return lines;
}

}  // namespace

std::string why_unsafe_in_open_mpi(const TuningRule& rule) {
  const std::string& collective = rule.benchmark;
  const std::string algorithm = algorithm_of(rule);
  const auto is_among = [](const std::string& name, std::string_view names) {
    return std::ranges::count(split(names, ' '), name) > 0;
  };
  // One rule for all sizes would not be safe either, since the look-up still reads the type.
  if (is_among(collective, "all_gather alltoall gather scatter")) {
    return fmt::format(
        "each rank looks up its rule by its own send count and type, which MPI ignores {}, so a "
        "valid program could hang or crash; leave {} out, or tune it without this export",
        collective == "scatter" ? "off the root" : "in place", collective);
  }
  if (collective == "broadcast" &&
      is_among(algorithm, "split_binary_tree scatter_allgather scatter_allgather_ring")) {
    return algorithm +
           " divides the data by each rank's own count, so it breaks where ranks use different "
           "types; tune with this export, and name no such algorithm";
  }
  if ((collective == "all_reduce" && is_among(algorithm, "ring segmented_ring")) ||
      (collective == "reduce" && is_among(algorithm, "chain pipeline binary binomial"))) {
    return algorithm +
           " gives wrong results for an operator that is not commutative; tune with this export, "
           "and name no such algorithm";
  }
  return "";
}

void write_open_mpi_rules(std::ostream& out, const Tuning& tuning, const LibraryRules& rules) {
  constexpr const char* usage =
      "--mca coll_tuned_use_dynamic_rules 1 --mca coll_tuned_dynamic_rules_filename FILE";
  out << fmt::format("# {}\n# mpirun {}\n{} # collectives\n", comment_text(tuned_on(tuning)), usage,
                     rules.size());
  for (const auto& [menu, tuned] : rules) {
    // A world size's rules would also hold for larger ones, and the first's for smaller ones.
    std::map<int, RuleTable> by_world_size = tuned;
    for (const auto& [ranks, table] : tuned) by_world_size.try_emplace(ranks + 1);
    by_world_size.try_emplace(1);
    out << fmt::format("{} # {}\n{} # world sizes\n", menu->id, menu->name, by_world_size.size());
    for (const auto& [ranks, table] : by_world_size)
      out << ranks << " # ranks, and more\n" << open_mpi_lines(*menu, table);
  }
}

}  // namespace ranksweep
