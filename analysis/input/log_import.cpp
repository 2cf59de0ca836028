#include "analysis/input/log_import.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "analysis/input/identify.hpp"
#include "analysis/report/display.hpp"
#include "core/axes.hpp"
#include "core/errors.hpp"

namespace ranksweep {
namespace {

constexpr const char* unexplained_failure =
    "the footer reports wrong values, but no cell shows where they were";

/// The difference that nccl-tests allowed for each further rank, before it counted wrong elements.
double tolerance_of(DataType type) {
  if (!is_floating(type)) return 0;
  return type == DataType::fp64 ? 1e-12 : type == DataType::fp32 ? 1e-5 : 1e-2;
}

/// Empty when the cell is right.
std::string fault_message(const LogTable& table, DataType type, double fault, int world_size) {
  if (fault == 0) return "";
  if (table.from_osu()) return "the validation failed";
  if (table.fault == LogTable::Fault::wrong_elements) {
    return fmt::format("{:.0f} wrong element{}", fault, fault == 1 ? "" : "s");
  }
  // The difference is printed with one digit, so near the limit the footer decides.
  const double limit = tolerance_of(type) * (world_size - 1);
  if (fault <= limit * (table.failed ? 1.001 : 1.5)) return "";
  return fmt::format("the result is off by {:g}, where {:g} is allowed", fault, limit);
}

/// Returns whether any cell is wrong.
bool judge_cells(LogTable& table, int world_size) {
  bool any_wrong = false;
  for (auto& [key, tally] : table.cells) {
    if (!tally.total.fault) continue;
    tally.message = fault_message(table, key.type, *tally.total.fault, world_size);
    tally.check = tally.message.empty() ? Check::passed : Check::failed;
    if (tally.check == Check::passed) continue;
    any_wrong = true;
    if (table.fault == LogTable::Fault::wrong_elements) {
      tally.wrong_elements = static_cast<std::uint64_t>(std::fmin(*tally.total.fault, 1e18));
    }
  }
  return any_wrong;
}

Row imported_row(Row row, const CellKey& key, const Tally& tally, std::size_t most_launches) {
  Params params{{"bytes", key.bytes}, {"dtype", key.type}};
  if (key.op) params.set("op", *key.op);
  if (key.root) params.set("root", *key.root);
  params.set("placement", key.in_place ? "in_place" : "out_of_place");
  for (const auto& [name, value] : row.params) params.set(name, value);
  row.params = std::move(params);
  row.check = tally.check;
  row.message = tally.message;
  row.wrong_elements = tally.wrong_elements;
  row.status = tally.message.empty() ? Status::ok : Status::wrong;
  if (row.status == Status::wrong) return row;

  if (row.check == Check::failed) row.warn({"check_failed", unexplained_failure});
  const auto count = static_cast<double>(tally.count);
  row.latency_us["mean"] = tally.total.time_us.value_or(0) / count;
  if (tally.total.algbw) row.metrics[metric::algbw.name] = *tally.total.algbw / count;
  if (tally.total.busbw) row.metrics[metric::busbw.name] = *tally.total.busbw / count;
  if (tally.count == 1) return row;
  for (const double time : tally.times_us) {
    if (row.launches.size() < most_launches) row.launches.push_back({1, {time}});
  }
  return row;
}

}  // namespace

std::string LogImport::place_of(const LogTable& table) const {
  return table.line == 0 ? name_ : fmt::format("{}:{}", name_, table.line);
}

void LogImport::warn(const LogTable& table, const std::string& text) {
  constexpr std::size_t most_kinds = 50;
  const bool has_room = warnings_.size() < most_kinds || warnings_.find(text) != nullptr;
  auto& [place, count] = warnings_[has_room ? text : "there are further faults"];
  if (count++ == 0) place = place_of(table);
}

void LogImport::require_room(const LogTable& table) const {
  if (std::max(row_count_, table.cells.size()) <= max_rows) return;
  throw Error("{}: the log has more than {} different rows", place_of(table), max_rows);
}

void LogImport::add(LogTable table, std::vector<RankPlacement> ranks) {
  has_tables_ = true;
  empty_rows_ += table.empty_rows;
  const std::string title = table.collective.empty() ? "" : " of " + table.collective;
  if (!table.collective.empty() && !collective_named(table.collective)) {
    return warn(table, fmt::format("the table{} is left out: ranksweep has no such test", title));
  }
  if (!table.damage.empty()) {
    input_.results.complete = false;
    warn(table, fmt::format("the table{} is incomplete: {}", title, table.damage));
  }
  if (table.cells.empty()) return;
  try {
    const int world_size = world_size_of(table, hints_);
    add_cells(table, collective_of(table, world_size, hints_), world_size);
    if (table.world_size != 0) add_ranks(std::move(ranks), world_size);
  } catch (const Error& error) {
    throw Error("{}: {}", place_of(table), error.what());
  }
  require_room(table);
}

void LogImport::add_cells(LogTable& table, Collective collective, int world_size) {
  if (!rows_fit(table, collective, world_size)) {
    warn(table, fmt::format("the sizes or bandwidths are not those of {} at {} ranks; "
                            "is the output of several jobs mixed?",
                            name_of(collective), world_size));
  }
  const bool old_algbw = repeats_busbw(table, collective, world_size);
  if (old_algbw) warn(table, "algbw repeats busbw, as before mid-2020; it is converted");
  const bool unexplained = !judge_cells(table, world_size) && table.failed;
  if (unexplained) warn(table, unexplained_failure);
  input_.results.settings["source"] = table.from_osu() ? "OSU" : "nccl-tests";

  table.pattern.benchmark = name_of(collective);
  table.pattern.world_size = world_size;
  Series& series = series_[row_identity(table.pattern)];
  series.pattern = table.pattern;
  const CollectiveCall one_byte{collective, DataType::uint8, 1, world_size};
  // OSU gives the size of one block, except for reduce_scatter.
  const bool per_peer = table.from_osu() && collective != Collective::reduce_scatter;
  for (auto& [printed, tally] : table.cells) {
    CellKey key = printed;
    if ((reduces(collective) && !key.op) || (has_root(collective) && !key.root)) {
      throw Error("{} needs an operator or a root that the rows lack", name_of(collective));
    }
    if (!reduces(collective)) key.op.reset();
    if (!has_root(collective)) key.root.reset();
    if (per_peer && __builtin_mul_overflow(key.bytes, one_byte.bytes(), &key.bytes)) {
      throw Error("the size {} is too large", printed.bytes);
    }
    if (old_algbw && tally.total.algbw) *tally.total.algbw /= bus_factor(collective, world_size);
    if (unexplained) tally.check = Check::failed;
    const auto [kept, is_new] = series.cells.try_emplace(key);
    kept->second.add(tally);
    row_count_ += is_new ? 1 : 0;
  }
}

/// The first table of each world size stands for the rest.
void LogImport::add_ranks(std::vector<RankPlacement> ranks, int world_size) {
  Environment& known = environment();
  if (!world_sizes_.insert(world_size).second) return;
  if (ranks.size() > known.devices.size()) known.devices.resize(ranks.size());
  std::set<std::string> hosts(known.hosts.begin(), known.hosts.end());
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    known.devices[i] = ranks[i].device;
    if (hosts.insert(ranks[i].host).second) known.hosts.push_back(ranks[i].host);
    ranks[i].world_size = world_size;
    if (ranks[i].rank < world_size) known.ranks.push_back(std::move(ranks[i]));
  }
}

Input LogImport::finish() {
  std::vector<std::string>& remarks = input_.remarks;
  for (const auto& [text, seen] : warnings_) {
    const auto more = seen.second == 1 ? "" : fmt::format(" ({} tables)", seen.second);
    remarks.push_back(printable(fmt::format("warning: {}: {}{}", seen.first, text, more)));
  }
  if (empty_rows_ > 0) {
    remarks.push_back(
        fmt::format("note: {}: dropped {} of size 0", name_, count_of(empty_rows_, "row")));
  }
  if (row_count_ == 0) {
    remarks.insert(remarks.begin(), name_ + " has no rows");
    throw Error("{}", join(remarks, "\n"));
  }

  const std::size_t most_launches = std::max<std::size_t>(max_rows / 2 / row_count_, 3);
  std::size_t repeats = 0;
  input_.results.rows.reserve(row_count_);
  for (auto& entry : series_) {
    for (const auto& [key, tally] : std::exchange(entry.second.cells, {})) {
      input_.results.rows.push_back(imported_row(entry.second.pattern, key, tally, most_launches));
      repeats = std::max(repeats, tally.count);
    }
  }
  if (repeats > 1) {
    remarks.push_back(fmt::format(
        "note: {}: rows repeat up to {} times; each time counts as a launch", name_, repeats));
  }
  return std::move(input_);
}

}  // namespace ranksweep
