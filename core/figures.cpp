#include "core/figures.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/statistics.hpp"

namespace ranksweep {
namespace {

std::vector<double> pooled_samples(const Row& row) {
  std::vector<double> samples;
  for (const LaunchSamples& launch : row.launches) {
    samples.insert(samples.end(), launch.samples_us.begin(), launch.samples_us.end());
  }
  return samples;
}

Figures latency_figures(std::vector<double> samples, std::vector<double> quantiles) {
  std::sort(samples.begin(), samples.end());
  Figures figures{{"median", quantile_of_sorted(samples, 0.5)},
                  {"min", samples.front()},
                  {"max", samples.back()},
                  {"mean", mean(samples)}};
  quantiles.insert(quantiles.end(), {0.2, 0.8});
  for (const double fraction : quantiles) {
    figures[quantile_name(fraction)] = quantile_of_sorted(samples, fraction);
  }
  return figures;
}

/// Each rank's samples stay on that rank, so its median is averaged over the launches.
void merge_ranks(Row& row, std::vector<RankFigures> latest) {
  const auto earlier = static_cast<double>(row.launches.size());
  for (std::size_t i = 0; i < std::min(row.ranks.size(), latest.size()); ++i) {
    latest[i].median_us = (row.ranks[i].median_us * earlier + latest[i].median_us) / (earlier + 1);
    latest[i].min_us = std::min(latest[i].min_us, row.ranks[i].min_us);
    latest[i].max_us = std::max(latest[i].max_us, row.ranks[i].max_us);
  }
  row.ranks = std::move(latest);
  const auto slowest = std::max_element(
      row.ranks.begin(), row.ranks.end(),
      [](const RankFigures& a, const RankFigures& b) { return a.median_us < b.median_us; });
  if (slowest != row.ranks.end()) row.slowest_rank = slowest->rank;
}

}  // namespace

std::string quantile_name(double fraction) { return fmt::format("p{:.10g}", fraction * 100); }

Figures rates(const Work& work, double latency_us) {
  Figures figures;
  const auto add = [&](const char* name, auto amount, double unit) {
    if (amount > 0 && latency_us > 0) {
      figures[name] = static_cast<double>(amount) / latency_us * (1e6 / unit);
    }
  };
  add("algbw_gb_per_s", work.bytes, 1e9);
  add("busbw_gb_per_s", static_cast<double>(work.bytes) * work.bus_factor, 1e9);
  add("memory_gb_per_s", work.memory_bytes, 1e9);
  add("tflop_per_s", work.flops, 1e12);
  add("tokens_per_s", work.tokens, 1);
  add("elements_per_s", work.elements, 1);
  return figures;
}

void add_launch(Row& row, Row launch, const FigureOptions& options) {
  row.status = launch.status;
  row.message = std::move(launch.message);
  row.check = launch.check;
  for (Warning& warning : launch.warnings) row.warn(std::move(warning));
  if (row.status != Status::ok) {
    row.latency_us.clear();
    row.metrics.clear();
    row.ranks.clear();
    row.slowest_rank.reset();
    row.speedup.reset();
    return;
  }

  merge_ranks(row, std::move(launch.ranks));
  row.launches.push_back(std::move(launch.launches.at(0)));
  row.work = launch.work;
  row.outputs = std::move(launch.outputs);
  row.latency_us = latency_figures(pooled_samples(row), options.quantiles);
  for (const auto& [name, figure] : launch.metrics) {
    double& kept = row.metrics.try_emplace(name, figure).first->second;
    kept = name.ends_with("_bytes") ? std::max(kept, figure) : figure;
  }
  for (const auto& [name, rate] : rates(row.work, row.latency_us.at(options.statistic))) {
    row.metrics[name] = rate;
  }
}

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

}  // namespace ranksweep
