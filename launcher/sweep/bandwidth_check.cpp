#include "launcher/sweep/bandwidth_check.hpp"

#include <fmt/format.h>

namespace ranksweep {

void BandwidthCheck::judge(Row& row) {
  std::erase_if(row.warnings, [](const Warning& warning) { return warning.code == below_floor; });
  if (const auto size = min_bandwidths_.size_for(row)) used_sizes_.insert(*size);
  if (auto warning = min_bandwidths_.judge(row)) row.warn(std::move(*warning));
  references_.try_emplace(row.benchmark, row.variant_text());
  note_size(row);
}

void BandwidthCheck::note_size(const Row& row) {
  const Value* typed = row.params.find("bytes");
  const auto* bytes = typed != nullptr ? std::get_if<std::int64_t>(&typed->storage()) : nullptr;
  if (bytes == nullptr || *bytes <= 0 || row.status == Status::planned) return;
  const auto note = [&](std::string_view minimum) {
    was_measured_[fmt::format(
        "{} was not checked for {} at {} on {}", minimum, row.benchmark, format_size(*bytes),
        count_of(std::size_t(row.world_size), "rank"))] |= row.status != Status::skipped;
  };
  // A skipped row has no busbw, without which it has no minimum.
  const Row measured{row, {}, {{.metrics = {{metric::busbw.name, 0}}}}};
  if (min_bandwidths_.size_for(measured)) note("--min-busbw");
  if (min_bandwidths_.of_mean > 0 && references_.at(row.benchmark) == row.variant_text())
    note(min_bandwidth_variable);
}

void BandwidthCheck::judge_means(std::vector<Row>& rows) {
  if (!min_bandwidths_.of_mean) return;
  std::map<std::pair<std::string, int>, std::vector<Row*>> tables;
  for (Row& row : rows) {
    if (row.variant_text() == references_.at(row.benchmark) &&
        row.metrics.contains(metric::busbw.name))
      tables[{row.benchmark, row.world_size}].push_back(&row);
  }
  has_idle_mean_ = tables.empty() && min_bandwidths_.of_mean > 0;
  for (const auto& [key, table] : tables) {
    std::vector<double> rates;
    for (const Row* row : table) rates.push_back(row->metrics.at(metric::busbw.name));
    if (const auto warning = min_bandwidths_.judge_mean(mean(rates))) {
      for (Row* row : table) row->warn(*warning);
    }
  }
}

bool BandwidthCheck::report_unused(Console& console) const {
  std::vector<std::string> gaps;
  if (has_idle_mean_)
    gaps.push_back(
        fmt::format("{} applied to no row, since none has a busbw", min_bandwidth_variable));
  for (const auto& [size, minimum] : min_bandwidths_.by_size) {
    if (used_sizes_.contains(size)) continue;
    gaps.push_back(fmt::format(
        "the minimum of {:g} GB/s applied to no row, since no collective{} was measured", minimum,
        size > 0 ? " of " + format_size(size) + " or more" : ""));
  }
  for (const auto& [what, was_measured] : was_measured_) {
    if (!was_measured) gaps.push_back(what + ", which was skipped");
  }
  for (const std::string& gap : gaps) console.note(gap);
  if (!gaps.empty()) console.note("give a minimum bandwidth only for sizes that can be measured");
  return gaps.empty();
}

}  // namespace ranksweep
