#include "core/summary.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/statistics.hpp"
#include "core/warnings.hpp"

namespace ranksweep {
namespace {

Metrics latency_statistics(std::vector<double> samples, std::vector<double> quantiles) {
  std::sort(samples.begin(), samples.end());
  Metrics values{{"median", quantile_of_sorted(samples, 0.5)},
                 {"min", samples.front()},
                 {"max", samples.back()},
                 {"mean", mean(samples)}};
  quantiles.insert(quantiles.end(), {0.2, 0.8});
  for (const double fraction : quantiles) {
    values[quantile_name(fraction)] = quantile_of_sorted(samples, fraction);
  }
  return values;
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

void add_pass(Measurement& launch, Measurement pass) {
  merge_times(launch.ranks, std::move(pass.ranks), launch.passes.size());
  merge_times(launch.groups, std::move(pass.groups), launch.passes.size());
  merge_metrics(launch.metrics, pass.metrics);
  launch.passes.push_back(pass.samples_us.size());
  std::ranges::copy(pass.samples_us, std::back_inserter(launch.samples_us));
}

void add_bad_launch(Row& row, const RowOutcome& launch) {
  const bool has_summary = row.status == Status::ok && !row.launches.empty();
  const std::string when = "in " + next_repeat_name(row);
  if (has_summary && launch.status == Status::skipped) {
    row.warn(make_warning("skipped_later",
                          fmt::format("skipped {}, so the values come from the earlier ones: {}",
                                      when, launch.message)));
    return;
  }
  row.status = launch.status;
  row.message = has_summary ? fmt::format("{}: {}", when, launch.message) : launch.message;
  row.speedup.reset();
  row.standing.reset();
  // A fault says nothing against the launches before it; a wrong answer does.
  if (has_summary && launch.status != Status::wrong) return;
  row.check = launch.check;
  row.wrong_elements = launch.wrong_elements;
  row.median_interval_us.reset();
  static_cast<Summary&>(row) = {};
}

}  // namespace

std::vector<double> pooled_samples(std::span<const Measurement> launches) {
  std::vector<double> samples;
  for (const Measurement& launch : launches) {
    samples.insert(samples.end(), launch.samples_us.begin(), launch.samples_us.end());
  }
  return samples;
}

std::vector<double> launch_medians(std::span<const Measurement> launches) {
  std::vector<double> medians;
  medians.reserve(launches.size());
  for (const Measurement& launch : launches) medians.push_back(median(launch.samples_us));
  return medians;
}

std::string quantile_name(double fraction) { return fmt::format("p{:.10g}", fraction * 100); }

Metrics rates(const Work& work, double latency_us) {
  Metrics values;
  const auto add = [&](const char* name, auto amount, double unit) {
    if (amount > 0 && latency_us > 0) {
      values[name] = static_cast<double>(amount) / latency_us * (1e6 / unit);
    }
  };
  add(metric::algbw.name, work.bytes, 1e9);
  add(metric::busbw.name, static_cast<double>(work.bytes) * work.bus_factor, 1e9);
  add(metric::memory_rate.name, work.memory_bytes, 1e9);
  add(metric::tflops.name, work.flops, 1e12);
  add(metric::tokens.name, work.tokens, 1);
  add(metric::elements.name, work.elements, 1);
  return values;
}

std::size_t repeats_of(const Row& row) {
  return std::max(row.launches.size(), row.launches.empty() ? 0 : row.launches[0].passes.size());
}

std::string next_repeat_name(const Row& row) {
  const bool has_passes = !row.launches.empty() && !row.launches[0].passes.empty();
  return fmt::format("{} {}", has_passes ? "pass" : "launch", repeats_of(row) + 1);
}

bool lacks_repeats(const Row& row, std::size_t wanted) {
  return row.status == Status::planned ||
         (row.status == Status::ok && repeats_of(row) < wanted &&
          std::ranges::count(row.warnings, std::string_view("skipped_later"), &Warning::code) == 0);
}

Summary summarize(std::span<const Measurement> launches, const SummaryOptions& options) {
  // The work, the algorithm and the outputs are the latest launch's.
  Summary summary{launches.back(), latency_statistics(pooled_samples(launches), options.quantiles)};
  summary.metrics.clear();
  summary.ranks.clear();
  summary.groups.clear();
  for (std::size_t earlier = 0; const Measurement& launch : launches) {
    merge_times(summary.ranks, launch.ranks, earlier);
    merge_times(summary.groups, launch.groups, earlier++);
    merge_metrics(summary.metrics, launch.metrics);
  }
  merge_metrics(summary.metrics, rates(summary.work, summary.latency_us.at(options.statistic)));
  if (!summary.ranks.empty())
    summary.slowest_rank = std::ranges::max_element(summary.ranks, {}, &RankTimes::median_us)->rank;
  return summary;
}

void add_launch(Row& row, LaunchReport report, const SummaryOptions& options) {
  for (Warning& warning : report.warnings) {
    if (warning.code == "cache_not_cold") row.cache = partly_cold;
    row.warn(std::move(warning));
  }
  if (report.status != Status::ok) return add_bad_launch(row, report);

  if (row.status != Status::ok || row.check == Check::passed) {
    row.check = report.check;
    row.message = std::move(report.message);
    row.wrong_elements = report.wrong_elements;
  }
  row.status = Status::ok;
  Measurement& measured = report;
  if (measured.passes.empty() || row.launches.empty()) {
    row.launches.push_back(std::move(measured));
  } else {
    add_pass(row.launches.back(), std::move(measured));
  }
  static_cast<Summary&>(row) = summarize(row.launches, options);
}

void restore_launches(Row& row) {
  for (Observations& launch : row.launches) launch = row;
}

}  // namespace ranksweep
