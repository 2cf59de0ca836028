#include "launcher/sweep/floor_check.hpp"

#include <fmt/format.h>

namespace ranksweep {

void FloorCheck::judge(Row& row) {
  std::erase_if(row.warnings, [](const Warning& warning) { return warning.code == below_floor; });
  if (const auto size = floors_.size_for(row)) used_sizes_.insert(*size);
  if (auto warning = floors_.judge(row)) row.warn(std::move(*warning));
}

void FloorCheck::judge_means(std::vector<Row>& rows) {
  if (!floors_.of_mean) return;
  std::map<std::string, std::string> references;
  std::map<std::pair<std::string, int>, std::vector<Row*>> tables;
  for (Row& row : rows) {
    const std::string& reference = references.emplace(row.benchmark, row.variant).first->second;
    if (row.variant == reference && row.metrics.contains(metric::busbw.name))
      tables[{row.benchmark, row.world_size}].push_back(&row);
  }
  has_idle_mean_ = tables.empty();
  for (const auto& [key, table] : tables) {
    std::vector<double> rates;
    for (const Row* row : table) rates.push_back(row->metrics.at(metric::busbw.name));
    if (const auto warning = floors_.judge_mean(mean(rates))) {
      for (Row* row : table) row->warn(*warning);
    }
  }
}

bool FloorCheck::report_unused(Console& console) const {
  if (has_idle_mean_)
    console.note(fmt::format("{} held for no row, since none has a busbw", mean_floor_variable));
  for (const auto& [size, floor] : floors_.by_size) {
    if (used_sizes_.contains(size)) continue;
    console.note(fmt::format("the floor of {:g} GB/s held for no row: none{} has a busbw", floor,
                             size > 0 ? " from " + format_size(size) : ""));
  }
  return floors_.by_size.empty() || !used_sizes_.empty();
}

}  // namespace ranksweep
