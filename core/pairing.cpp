#include "core/pairing.hpp"

#include <algorithm>

#include "core/statistics.hpp"
#include "core/summary.hpp"

namespace ranksweep {

std::optional<Speedup> paired_speedup(const Row& row, const Row& reference) {
  const auto same_count = [](const LaunchSamples& a, const LaunchSamples& b) {
    return a.samples_us.size() == b.samples_us.size();
  };
  if (row.status != Status::ok || reference.status != Status::ok || row.launches.empty() ||
      !std::equal(row.launches.begin(), row.launches.end(), reference.launches.begin(),
                  reference.launches.end(), same_count)) {
    return std::nullopt;
  }

  // Samples of one launch share its luck, so with enough launches they are the unit.
  std::vector<double> launch_ratios;
  for (std::size_t i = 0; i < row.launches.size(); ++i) {
    launch_ratios.push_back(
        estimate_paired_ratio(reference.launches[i].samples_us, row.launches[i].samples_us).value);
  }
  const Estimate ratio =
      launch_ratios.size() >= 3
          ? estimate_geometric_mean(launch_ratios)
          : estimate_paired_ratio(pooled_samples(reference), pooled_samples(row));

  Speedup speedup{reference.variant, ratio.value};
  if (ratio.interval) {
    speedup.low = ratio.interval->low;
    speedup.high = ratio.interval->high;
  }
  return speedup;
}

void compare_variants(std::span<Row> rows) {
  for (Row& row : rows.subspan(1)) row.speedup = paired_speedup(row, rows.front());
}

}  // namespace ranksweep
