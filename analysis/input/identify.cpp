// Works out the collective and the world size of a table.
#include <algorithm>

#include "analysis/input/log_import.hpp"
#include "core/axes.hpp"
#include "core/errors.hpp"
#include "core/nccl_programs.hpp"

namespace ranksweep {
namespace {

bool factor_fits(const LogTable& table, double factor) {
  return table.lowest_factor <= factor && factor <= table.highest_factor;
}

bool columns_fit(const LogTable& table, Collective collective, int world_size) {
  const CellKey& key = table.cells.begin()->first;
  const auto blocks = CollectiveCall{collective, DataType::uint8, 1, world_size}.bytes();
  // sendrecv prints "sum", and uses no operator.
  return (collective == Collective::sendrecv || reduces(collective) == key.op.has_value()) &&
         has_root(collective) == key.root.has_value() &&
         (!table.blocks || *table.blocks == static_cast<std::int64_t>(blocks));
}

/// A run with checks has them in place too, if and only if its collective can run in place.
bool checks_fit(const LogTable& table, Collective collective) {
  std::array<bool, 2> is_checked{};
  bool has_in_place = false;
  for (const auto& [key, tally] : table.cells) {
    is_checked.at(key.in_place ? 1 : 0) |= tally.total.fault.has_value();
    has_in_place |= key.in_place;
  }
  if (!has_in_place || (!is_checked[0] && !is_checked[1])) return true;
  return is_checked[1] == CollectiveCall{collective}.can_run_in_place();
}

}  // namespace

std::optional<Collective> shape_named(std::string_view benchmark) {
  return benchmark == "p2p" ? Collective::sendrecv : shape_of_program(benchmark);
}

bool has_cut_rank_list(const LogTable& table, const LogHints& hints) {
  const auto fits = [&](int world_size) {
    if (const auto shape = shape_named(table.collective))
      return rows_fit(table, *shape, world_size);
    return std::ranges::any_of(Names<Collective>::all, [&](std::string_view name) {
      return rows_fit(table, parse_name<Collective>(name), world_size);
    });
  };
  if (table.world_size == 0 || table.cells.empty() || fits(table.world_size)) return false;
  if (hints.world_size) return *hints.world_size > table.world_size && fits(*hints.world_size);
  for (int more = table.world_size; more < max_world_size;) {
    if (fits(++more)) return true;
  }
  return false;
}

int world_size_of(const LogTable& table, const LogHints& hints) {
  if (table.world_size == 0 && !hints.world_size) {
    throw Error("the table's rank count is unknown: {}. Give it with --num-gpu",
                table.why_no_world_size);
  }
  if (table.world_size != 0 && hints.world_size && table.world_size != hints.world_size) {
    // A folder may hold these beside tables that need the option.
    if (table.collective == "p2p") return table.world_size;
    throw Error("--num-gpu is {}, but the log lists {}", *hints.world_size,
                count_of(static_cast<std::size_t>(table.world_size), "rank"));
  }
  return hints.world_size.value_or(table.world_size);
}

bool repeats_busbw(const LogTable& table, Collective collective, int world_size) {
  return (collective == Collective::all_gather || collective == Collective::reduce_scatter) &&
         table.fault == LogTable::Fault::largest_difference && world_size > 1 &&
         factor_fits(table, 1) && !factor_fits(table, bus_factor(collective, world_size));
}

bool rows_fit(const LogTable& table, Collective collective, int world_size) {
  // The last two round their sizes, or count their bytes, in ways of their own.
  if (table.from_osu() || table.collective == "alltoallv" || table.collective == "hypercube")
    return true;
  return columns_fit(table, collective, world_size) &&
         (factor_fits(table, bus_factor(collective, world_size)) ||
          repeats_busbw(table, collective, world_size));
}

std::string benchmark_of(const LogTable& table, int world_size, const LogHints& hints) {
  if (!table.collective.empty()) return table.collective;
  if (table.cells.empty()) {
    return hints.collective ? std::string(name_of(*hints.collective)) : "unknown";
  }

  std::vector<std::string> fitting;
  for (const std::string_view name : Names<Collective>::all) {
    const Collective candidate = parse_name<Collective>(name);
    if (rows_fit(table, candidate, world_size) && checks_fit(table, candidate)) {
      fitting.emplace_back(name);
    }
  }
  const std::string evidence =
      fmt::format("at {} its rows fit {}", count_of(static_cast<std::size_t>(world_size), "rank"),
                  fitting.empty() ? "no collective" : join(fitting, " or "));
  if (fitting.size() == 1) return fitting.front();
  if (hints.collective) {
    std::string hinted(name_of(*hints.collective));
    const bool may_be = fitting.empty() ? columns_fit(table, *hints.collective, world_size)
                                        : std::ranges::count(fitting, hinted) > 0;
    if (table.from_osu() || may_be) return hinted;
    throw Error("the table cannot be {}: {}", hinted, evidence);
  }
  throw Error("the table does not name its collective, and {}. Give it with --collective",
              evidence);
}

}  // namespace ranksweep
