#include "core/summary.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/statistics.hpp"

namespace ranksweep {
namespace {

Metrics latency_figures(std::vector<double> samples, std::vector<double> quantiles) {
  std::sort(samples.begin(), samples.end());
  Metrics figures{{"median", quantile_of_sorted(samples, 0.5)},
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
void merge_ranks(Row& row, std::vector<RankTimes> latest) {
  const auto earlier = static_cast<double>(row.launches.size());
  for (std::size_t i = 0; i < std::min(row.ranks.size(), latest.size()); ++i) {
    latest[i].median_us = (row.ranks[i].median_us * earlier + latest[i].median_us) / (earlier + 1);
    latest[i].min_us = std::min(latest[i].min_us, row.ranks[i].min_us);
    latest[i].max_us = std::max(latest[i].max_us, row.ranks[i].max_us);
  }
  row.ranks = std::move(latest);
  const auto slowest = std::max_element(
      row.ranks.begin(), row.ranks.end(),
      [](const RankTimes& a, const RankTimes& b) { return a.median_us < b.median_us; });
  if (slowest != row.ranks.end()) row.slowest_rank = slowest->rank;
}

}  // namespace

std::vector<double> pooled_samples(const Row& row) {
  std::vector<double> samples;
  for (const LaunchSamples& launch : row.launches) {
    samples.insert(samples.end(), launch.samples_us.begin(), launch.samples_us.end());
  }
  return samples;
}

std::string quantile_name(double fraction) { return fmt::format("p{:.10g}", fraction * 100); }

Metrics rates(const Work& work, double latency_us) {
  Metrics figures;
  const auto add = [&](const char* name, auto amount, double unit) {
    if (amount > 0 && latency_us > 0) {
      figures[name] = static_cast<double>(amount) / latency_us * (1e6 / unit);
    }
  };
  add(metric::algbw.name, work.bytes, 1e9);
  add(metric::busbw.name, static_cast<double>(work.bytes) * work.bus_factor, 1e9);
  add(metric::memory_rate.name, work.memory_bytes, 1e9);
  add(metric::tflops.name, work.flops, 1e12);
  add(metric::tokens.name, work.tokens, 1);
  add(metric::elements.name, work.elements, 1);
  return figures;
}

void add_launch(Row& row, Row launch, const SummaryOptions& options) {
  row.status = launch.status;
  row.message = std::move(launch.message);
  row.check = launch.check;
  row.wrong_elements = launch.wrong_elements;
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
  merge_metrics(row.metrics, launch.metrics);
  merge_metrics(row.metrics, rates(row.work, row.latency_us.at(options.statistic)));
}

}  // namespace ranksweep
