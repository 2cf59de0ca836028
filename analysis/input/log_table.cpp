#include "analysis/input/log_table.hpp"

#include <algorithm>

namespace ranksweep {
namespace {

void add_to_total(Cell& total, const Cell& cell) {
  for (const auto field : {&Cell::time_us, &Cell::algbw, &Cell::busbw}) {
    if (cell.*field) total.*field = (total.*field).value_or(0) + *(cell.*field);
  }
  total.fault = std::max(total.fault, cell.fault);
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

void LogTable::add(CellKey key, std::int64_t count, const std::optional<Cell>& out_of_place,
                   const std::optional<Cell>& in_place) {
  if (key.bytes == 0) {
    ++empty_rows;
    return;
  }
  if (count > 0) blocks = key.bytes / count / static_cast<std::int64_t>(size_of(key.type));
  for (const std::optional<Cell>* placed : {&out_of_place, &in_place}) {
    if (!*placed) continue;
    const Cell& cell = **placed;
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
