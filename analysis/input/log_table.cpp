#include "analysis/input/log_table.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "analysis/input/source.hpp"
#include "core/secrets.hpp"

namespace ranksweep {
namespace {

void add_to_total(Cell& total, const Cell& cell) {
  const double time = cell.time_us.value_or(0);
  if (cell.time_us) total.time_us = total.time_us.value_or(0) + time;
  for (const auto field : {&Cell::algbw, &Cell::busbw}) {
    std::optional<double>& rate = total.*field;
    if (!rate) rate = cell.*field;
    if (cell.*field && time > 0) *rate += (*(cell.*field) - *rate) * time / *total.time_us;
  }
  total.fault = std::max(total.fault, cell.fault);
}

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

}  // namespace

void Tally::add(const Cell& cell) {
  add_to_total(total, cell);
  if (!cell.time_us) return;
  ++count;
  if (times_us.size() < most_times) times_us.push_back(*cell.time_us);
}

void Tally::add(const Tally& other) {
  add_to_total(total, other.total);
  count += other.count;
  for (const double time : other.times_us) {
    if (times_us.size() < most_times) times_us.push_back(time);
  }
  if (check != Check::failed && other.check != Check::unchecked) check = other.check;
  if (!message.empty()) return;
  message = other.message;
  wrong_elements = other.wrong_elements;
}

bool LogTable::note_failure(std::string_view text) {
  // The test's own words name the cause, and a launcher's only follow.
  constexpr auto causes = name_list("Test NCCL failure", "Test CUDA failure", "Test timeout",
                                    "Test failure in", "Test failure:");
  constexpr auto signs = name_list("Test failure", "exited on signal", "MPI_ABORT was invoked",
                                   "BAD TERMINATION", "non-zero exit code", "DATA VALIDATION ERROR",
                                   "srun: error", "CANCELLED AT", "Segmentation fault");
  const auto has_any = [](std::string_view said, const auto& phrases) {
    return std::ranges::any_of(phrases, [&](auto phrase) { return contains(said, phrase); });
  };
  // Most lines are rows, which have none of these letters.
  if (text.find_first_of("TIxSr") == std::string_view::npos) return false;
  const bool is_cause = has_any(text, causes);
  if (!is_cause && !has_any(text, signs)) return false;
  if (failure_line.empty() || (is_cause && !has_any(failure_line, causes)))
    failure_line = without_secrets(text.substr(0, 4000)).substr(0, 500);
  return true;
}

bool LogTable::judge_cells(int ranks) {
  bool any_wrong = false;
  for (auto& [key, tally] : cells) {
    if (!tally.total.fault) continue;
    tally.message = fault_message(*this, key.type, *tally.total.fault, ranks);
    tally.check = tally.message.empty() ? Check::passed : Check::failed;
    if (tally.check == Check::passed) continue;
    any_wrong = true;
    if (fault == Fault::wrong_elements) {
      tally.wrong_elements = static_cast<std::uint64_t>(std::fmin(*tally.total.fault, 1e18));
    }
  }
  return any_wrong;
}

void LogTable::add(CellKey key, std::int64_t count, const std::optional<Cell>& out_of_place,
                   const std::optional<Cell>& in_place) {
  if (key.bytes == 0) {
    ++empty_rows;
    return;
  }
  if (count > 0) blocks = key.bytes / count / static_cast<std::int64_t>(size_of(key.type));
  for (const std::optional<Cell>* placed : {&out_of_place, &in_place}) {
    if (!*placed) continue;
    Cell cell = **placed;
    if (has_cpu_times && cell.algbw >= 0.5) {
      cell.time_us = static_cast<double>(key.bytes) / *cell.algbw / 1e3;
    } else if (has_cpu_times && !(cell.fault > 0)) {
      ++vague_cells;
      continue;
    }
    key.in_place = placed == &in_place;
    cells[key].add(cell);
    if (!cell.algbw || !cell.busbw || *cell.algbw < 0.05) continue;
    // Bandwidths have two decimals, or from 1,000 up at least four digits.
    const double slack = std::max(0.006, std::max(*cell.algbw, *cell.busbw) * 1e-3);
    lowest_factor = std::max(lowest_factor, (*cell.busbw - slack) / (*cell.algbw + slack));
    highest_factor = std::min(highest_factor, (*cell.busbw + slack) / (*cell.algbw - slack));
  }
}

}  // namespace ranksweep
