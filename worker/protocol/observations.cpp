#include "worker/protocol/observations.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "core/statistics.hpp"
#include "core/warnings.hpp"

namespace ranksweep {
namespace {

/// A straggler is this much slower than the fastest rank in this share of the samples.
constexpr double straggler_factor = 1.1;
constexpr double straggler_share = 0.9;
/// In fewer, noise alone often makes one rank the slower each time.
constexpr std::size_t fewest_straggler_samples = 6;
constexpr double host_bound_factor = 1.5;
/// The 4 us between the first and the last of 8 GPUs to leave an all-reduce are 2% of this.
constexpr double shortest_unskewed_us = 200;

void read_outputs(VariantRun& run, bool with_statistics) {
  if (with_statistics) run.report.outputs = run.output_statistics();
  if (const auto& metrics = run.workload().metrics) {
    std::vector<std::string> lost;
    for (const auto& [name, value] : metrics(run.measured())) {
      if (std::isfinite(value)) {
        run.report.metrics.emplace(name, value);
      } else {
        lost.push_back(fmt::format("{} is {}", name, std::isnan(value) ? "NaN" : "infinite"));
      }
    }
    if (!lost.empty())
      run.report.warn(make_warning("not_finite", "the metric " + join(lost, " and ")));
  }
}

void observe_group_times(const RankGroup& group, VariantRun& run, std::vector<double> times_us) {
  if (group.is_whole_job()) return;
  group.control.maximize(times_us);
  const auto [least, most] = std::ranges::minmax(times_us);
  if (group.control.is_root()) run.findings.group = {0, group.ranks, median(times_us), least, most};
}

void observe_nccl_nodes(Rank& rank, VariantRun& run, const RankGroup& group) {
  if (!rank.placement().gpu) return;
  const int nodes = rank.groups().facts_of(group, run.library()).nodes.value_or(0);
  const auto [least, most] = std::ranges::minmax(rank.control().all_gather(nodes));
  if (least > 0 && least == most) run.report.nccl_nodes = nodes;
}

}  // namespace

void observe_rank_times(Rank& rank, VariantRun& run, std::span<const double> local_us) {
  const auto [least, most] = std::ranges::minmax(local_us);
  run.findings.times = {rank.control().rank(), rank.placement().record.host,
                        median({local_us.begin(), local_us.end()}), least, most};
  const RankGroup& group = run.timed_group();
  observe_group_times(group, run, {local_us.begin(), local_us.end()});
  observe_nccl_nodes(rank, run, group);

  std::vector<double> negated_fastest;
  for (const double time : local_us) negated_fastest.push_back(-time);
  rank.control().maximize(negated_fastest);
  double slower = 0;
  for (std::size_t i = 0; i < local_us.size(); ++i) {
    slower += local_us[i] > straggler_factor * -negated_fastest[i] ? 1 : 0;
  }
  // A root has more to do than the others, and ranks that take turns wait unequally long.
  const bool take_turns = !rank.placement().warnings.empty();
  const bool unequal_by_nature = !rank.control().all(!run.traits().has_unequal_roles) ||
                                 (take_turns && run.traits().waits_for_other_ranks);
  if (local_us.size() >= fewest_straggler_samples &&
      slower >= straggler_share * static_cast<double>(local_us.size()) && !unequal_by_nature) {
    run.findings.warnings.push_back(make_warning("straggler"));
  }
}

void observe_conditions(Rank& rank, const Timer& timer, VariantRun& run) {
  LaunchReport& report = run.report;
  for (const Warning& warning : rank.placement().warnings) report.warn(warning);
  if (rank.method().cache == CacheState::cold) {
    if (auto warning = run.why_not_cold(timer.can_evict())) report.warn(*std::move(warning));
  }
  if (run.traits().has_branches && !rank.placement().gpu)
    run.findings.warnings.push_back(make_warning("branches_in_order"));
  if (run.is_captured() && timer.includes_launch_delay())
    run.findings.warnings.push_back(make_warning("launch_delay"));
  if (run.has_host_nodes()) run.findings.warnings.push_back(make_warning("host_nodes"));
  if (run.is_captured() && timer.leaves_skew() && run.traits().waits_for_other_ranks &&
      run.median_us() * run.operations_per_replay() < shortest_unskewed_us) {
    report.warn(make_warning("skew"));
  }
  warn_unless_symmetric(run);
}

void observe_busy_time(Rank& rank, Timer& timer, VariantRun& run) {
  timer.prepare(run);
  Telemetry telemetry = rank.monitor().trace([&] {
    // Ranks take unequally long to start CUPTI, and the first would spin for the last.
    if (rank.placement().gpu) rank.control().barrier();
    timer.replay(run);
  });
  const auto calls = static_cast<double>(run.batch());
  for (auto& [name, total] : telemetry.metrics) {
    total /= name == metric::busy.name ? run.operations_per_replay() : calls;
  }
  run.findings.add(telemetry);

  const auto local = telemetry.metrics.find(metric::busy.name);
  const double busy_us = rank.control().max(local != telemetry.metrics.end() ? local->second : 0);
  if (busy_us > 0 && run.median_us() > host_bound_factor * busy_us) {
    const char* remedy =
        !rank.placement().gpu ? "give each rank a core, and do not sleep in a call"
        : run.mode() == Mode::graph
            ? "the gaps between kernels dominate, so fuse them or use a larger size"
            : "launching dominates, so use --mode graph";
    run.report.warn(make_warning("host_bound", "", remedy));
  }
}

void observe_outputs(Rank& rank, Timer& timer, VariantRun& run) {
  if (rank.control().all(!rank.method().output_statistics && !run.workload().metrics)) return;
  // Another variant has used these buffers since.
  timer.prepare(run);
  timer.replay(run);

  const Ballot local = attempt([&] {
    if (rank.control().is_root()) read_outputs(run, rank.method().output_statistics);
    return Ballot{};
  });
  run.set_status(vote(rank, local));
}

void observe_memory(Rank& rank, const Timer& timer, VariantRun& run, std::size_t used_before) {
  const std::size_t used = std::max(rank.device().used_bytes(), used_before);
  Metrics& metrics = run.findings.metrics;
  metrics.merge(run.memory());
  metrics[metric::harness_memory.name] += static_cast<double>(timer.reserved_bytes());
  metrics[metric::memory_increase.name] = static_cast<double>(used - used_before);
}

}  // namespace ranksweep
