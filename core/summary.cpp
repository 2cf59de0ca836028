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

/// Of ranks or of groups. Their samples stay on the ranks, so medians are averaged over launches.
template <typename Times>
void merge_times(std::vector<Times>& kept, std::vector<Times> latest, std::size_t launches) {
  const auto earlier = static_cast<double>(launches);
  for (std::size_t i = 0; i < std::min(kept.size(), latest.size()); ++i) {
    latest[i].median_us = (kept[i].median_us * earlier + latest[i].median_us) / (earlier + 1);
    latest[i].min_us = std::min(latest[i].min_us, kept[i].min_us);
    latest[i].max_us = std::max(latest[i].max_us, kept[i].max_us);
  }
  kept = std::move(latest);
}

void add_bad_launch(Row& row, Row launch) {
  const bool has_figures = row.status == Status::ok && !row.launches.empty();
  const std::string when = fmt::format("in launch {}", row.launches.size() + 1);
  if (has_figures && launch.status == Status::skipped) {
    row.warn({skipped_later, fmt::format("skipped {}, so the figures are of those before: {}", when,
                                         launch.message)});
    return;
  }
  row.status = launch.status;
  row.message = has_figures ? fmt::format("{}: {}", when, launch.message) : launch.message;
  row.speedup.reset();
  row.standing.reset();
  // A fault says nothing against the launches before it; a wrong answer does.
  if (has_figures && launch.status != Status::wrong) return;
  row.check = launch.check;
  row.wrong_elements = launch.wrong_elements;
  row.latency_us.clear();
  row.median_interval_us.reset();
  row.metrics.clear();
  row.ranks.clear();
  row.groups.clear();
  row.slowest_rank.reset();
}

}  // namespace

std::vector<double> pooled_samples(std::span<const LaunchSamples> launches) {
  std::vector<double> samples;
  for (const LaunchSamples& launch : launches) {
    samples.insert(samples.end(), launch.samples_us.begin(), launch.samples_us.end());
  }
  return samples;
}

std::vector<double> launch_medians(std::span<const LaunchSamples> launches) {
  std::vector<double> medians;
  medians.reserve(launches.size());
  for (const LaunchSamples& launch : launches) medians.push_back(median(launch.samples_us));
  return medians;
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

bool lacks_launch(const Row& row, std::size_t launch) {
  return row.status == Status::planned ||
         (row.status == Status::ok && row.launches.size() <= launch &&
          std::ranges::count(row.warnings, skipped_later, &Warning::code) == 0);
}

void add_launch(Row& row, Row launch, const SummaryOptions& options) {
  row.is_part = row.is_part || launch.is_part;
  for (Warning& warning : launch.warnings) row.warn(std::move(warning));
  if (launch.status != Status::ok) return add_bad_launch(row, std::move(launch));

  if (row.status != Status::ok || row.check == Check::passed) {
    row.check = launch.check;
    row.message = std::move(launch.message);
    row.wrong_elements = launch.wrong_elements;
  }
  row.status = Status::ok;
  merge_times(row.ranks, std::move(launch.ranks), row.launches.size());
  merge_times(row.groups, std::move(launch.groups), row.launches.size());
  if (!row.ranks.empty())
    row.slowest_rank = std::ranges::max_element(row.ranks, {}, &RankTimes::median_us)->rank;
  row.launches.push_back(std::move(launch.launches.at(0)));
  row.work = launch.work;
  row.algorithm = std::move(launch.algorithm);
  row.nccl_nodes = launch.nccl_nodes;
  row.outputs = std::move(launch.outputs);
  row.latency_us = latency_figures(pooled_samples(row.launches), options.quantiles);
  merge_metrics(row.metrics, launch.metrics);
  merge_metrics(row.metrics, rates(row.work, row.latency_us.at(options.statistic)));
}

}  // namespace ranksweep
