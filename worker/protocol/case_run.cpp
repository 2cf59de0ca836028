#include "worker/protocol/case_run.hpp"

#include <algorithm>
#include <cmath>

#include "worker/protocol/observations.hpp"

namespace ranksweep {
namespace {

std::size_t least_bytes(std::span<RecordedRun* const> variants,
                        const RecordedRun* without = nullptr) {
  std::vector<VariantNeed> needs;
  for (const RecordedRun* run : variants) {
    if (run != without) needs.push_back(run->resources().need(SIZE_MAX));
  }
  return total(lay_out(needs).bytes);
}

/// The variant whose removal helps most: it needs the most memory, and shares the least. Among
/// equals, it is the last.
RecordedRun& variant_to_drop(const std::vector<RecordedRun*>& variants, bool for_peer_memory) {
  std::vector<RecordedRun*> candidates(variants.rbegin(), variants.rend());
  std::erase_if(candidates,
                [&](auto* run) { return for_peer_memory && !run->variant().uses_peers(); });
  return *std::ranges::max(candidates, {}, [&, all = least_bytes(variants)](RecordedRun* run) {
    return least_bytes({&run, 1}) + (all - least_bytes(variants, run));
  });
}

/// Collective. Each of this rank's times, combined with the other ranks' in any way but the
/// largest.
std::vector<double> over_ranks(OverRanks choice, const Control& control,
                               std::vector<double> times) {
  const auto scale = [&](double factor) {
    for (double& time : times) time *= factor;
  };
  if (choice == OverRanks::least) {
    scale(-1);
    control.maximize(times);
    scale(-1);
  } else {
    scale(choice == OverRanks::mean ? 1.0 / control.size() : control.is_root() ? 1 : 0);
    control.add_up(times);
  }
  return times;
}

}  // namespace

CaseRun::CaseRun(Rank& rank, Timer& timer, const CaseSpec& spec)
    : rank_(rank), timer_(timer), spec_(spec), used_bytes_before_(rank.device().used_bytes()) {}

std::vector<RowReport> CaseRun::run() {
  rank_.begin_case(spec_.benchmark + " " + format_params(spec_.params));
  timer_.begin_case();
  set_up();
  allocate();
  enroll_memory();
  for (VariantRun* run : alive()) run->connect();
  for (VariantRun* run : alive()) timer_.warm_up(*run, original_of(*run));
  sample();
  inspect();
  tear_down();
  std::vector<RowReport> reports = gather_reports();
  rank_.end_case();
  return reports;
}

void CaseRun::set_up() {
  for (const VariantSpec& spec : spec_.variants) {
    rank_.enter(Phase::set_up, spec.row);
    const RegisteredVariant& variant =
        find_variant(find_benchmark(spec_.benchmark), spec.name, rank_.spec().backend);
    runs_.push_back(make_run(rank_, variant, spec));
    runs_.back()->set_up(variant, with_tunables(spec_.params, variant, spec.config));
  }
  // Each replay has a cost of its own, which would otherwise weigh more on one variant.
  if (std::ranges::any_of(alive(), &CallTraits::is_cold_only_once, &VariantRun::traits)) {
    for (VariantRun* run : alive()) run->limit_batch(1);
  }
}

void CaseRun::tear_down() {
  for (const auto& run : runs_) run->disconnect();
  // Backwards, since a later variant may have wrapped what an earlier one made.
  for (auto run = runs_.rbegin(); run != runs_.rend(); ++run) (*run)->tear_down();
}

/// Gives up rotation first, then the checks' second slot, and then variants, until the rest fits.
void CaseRun::allocate() {
  std::size_t divisor = 1;
  bool keeps_check_slots = true;
  for (std::vector<RecordedRun*> variants = alive<RecordedRun>(); !variants.empty();
       variants = alive<RecordedRun>()) {
    rank_.enter(Phase::allocation, variants.back()->row_index);
    std::vector<VariantNeed> needs;
    std::vector<std::size_t> timed_slots;
    std::vector<RankGroup*> peers;
    for (const RecordedRun* run : variants) {
      VariantNeed& need = needs.emplace_back(run->resources().need(divisor));
      timed_slots.push_back(need.slots);
      if (keeps_check_slots && needs_second_slot(*run))
        need.slots = std::max<std::size_t>(need.slots, 2);
      std::ranges::copy(run->resources().bindings().peer_groups, std::back_inserter(peers));
    }
    layout_ = lay_out(needs);

    const std::optional<Shortfall> shortfall =
        rank_.pool().reserve(layout_, peers.empty() ? nullptr : &rank_.groups().spanning(peers));
    if (!shortfall) {
      for (std::size_t i = 0; i < variants.size(); ++i) {
        std::vector<Region*> regions;
        for (const std::size_t region : layout_.region_of[i])
          regions.push_back(&layout_.regions[region]);
        variants[i]->resources().assign_regions(std::move(regions), timed_slots[i]);
      }
      return;
    }
    if (shortfall->less_might_do && std::ranges::max(needs, {}, &VariantNeed::slots).slots > 1) {
      keeps_check_slots = std::ranges::max(timed_slots) > 1;
      divisor *= 2;
      continue;
    }
    variant_to_drop(variants, shortfall->of_peer_memory)
        .set_status({Status::skipped, shortfall->reason});
    divisor = 1;
    keeps_check_slots = true;
  }
}

void CaseRun::enroll_memory() {
  for (RecordedRun* run : alive<RecordedRun>()) {
    run->enter(Phase::allocation);
    if (std::string error = run->resources().enroll_memory(); !error.empty()) {
      run->set_status({Status::skipped, std::move(error)});
    }
  }
}

/// The first variant with the name and tunables of `run`, if that is not `run` itself.
const VariantRun* CaseRun::original_of(const VariantRun& run) {
  const std::vector<VariantRun*> variants = alive();
  const VariantRun* first = *std::ranges::find_if(variants, [&](const VariantRun* other) {
    return other->spec().name == run.spec().name &&
           std::ranges::equal(other->spec().config, run.spec().config);
  });
  return first == &run ? nullptr : first;
}

void CaseRun::sample() {
  const std::vector<VariantRun*> variants = alive();
  if (variants.empty()) return;
  const Control& control = rank_.control();
  const Telemetry health_before = rank_.monitor().health();
  const auto sampling_start = std::chrono::steady_clock::now();

  const double max_seconds = rank_.method().max_seconds.value_or(
                                 default_max_seconds(rank_.spec().backend, variants.size())) /
                             double(rank_.spec().time_shares);
  if (std::ranges::any_of(variants, &CallTraits::is_opaque, &VariantRun::traits))
    start_ = sampling_start;
  SampleTable local(variants.size());
  SampleTable combined(variants.size());
  TurnOrder order(variants.size(), rank_.method().seed + spec_.repeat);
  for (std::size_t round = 0;;) {
    // Only rank 0's clock counts.
    const SamplingClock clock{max_seconds - seconds_since(start_),
                              seconds_since(sampling_start) / static_cast<double>(round)};
    const auto rounds = static_cast<std::size_t>(control.max(
        control.is_root() ? static_cast<double>(rounds_to_add(rank_.method(), combined, clock))
                          : 0));
    if (rounds == 0) break;

    std::vector<double> times;
    for (std::size_t i = 0; i < rounds; ++i, ++round) sample_round(variants, order, times);
    std::vector<double> longest = times;
    control.maximize(longest);
    const OverRanks choice = rank_.method().over_ranks;
    const std::vector<double> chosen =
        choice == OverRanks::most ? longest : over_ranks(choice, control, times);
    for (std::size_t first = 0; first < times.size(); first += variants.size()) {
      // A discarded sample takes its whole round with it, so that the others stay paired.
      const std::span all_ranks(&longest[first], variants.size());
      if (std::isinf(std::ranges::max(all_ranks))) continue;
      for (std::size_t variant = 0; variant < variants.size(); ++variant) {
        local[variant].push_back(times[first + variant]);
        combined[variant].push_back(chosen[first + variant]);
      }
    }
  }

  const Telemetry health_after = rank_.monitor().health();
  for (VariantRun* run : variants) {
    run->findings.add(health_before);
    run->findings.add(health_after);
  }
  describe_samples(variants, combined, local);
}

void CaseRun::sample_round(const std::vector<VariantRun*>& variants, TurnOrder& order,
                           std::vector<double>& times) {
  const std::size_t first = times.size();
  times.resize(first + variants.size());
  for (const std::size_t variant : order.next_round()) {
    VariantRun& run = *variants[variant];
    run.enter(Phase::timing);
    // Another variant may have pushed this variant's buffers out of a cache that should be warm.
    if (variants.size() > 1 && rank_.method().cache == CacheState::warm) {
      timer_.prepare(run);
      timer_.replay(run);
    }
    times[first + variant] = timer_.time_replay(run) / run.operations_per_replay();
  }
}

void CaseRun::describe_samples(const std::vector<VariantRun*>& variants,
                               const SampleTable& combined, const SampleTable& local) {
  for (std::size_t variant = 0; variant < variants.size(); ++variant) {
    VariantRun& run = *variants[variant];
    LaunchReport& report = run.report;
    report.batch = static_cast<std::int64_t>(run.batch());
    report.samples_us = combined[variant];
    run.findings.work = run.workload().work;
    observe_rank_times(rank_, run, local[variant]);
    observe_memory(rank_, timer_, run, used_bytes_before_);
    observe_conditions(rank_, timer_, run);
  }
}

/// The checks come last, since they overwrite the timed data.
void CaseRun::inspect() {
  for (VariantRun* run : alive()) {
    run->enter(Phase::report);
    if (rank_.method().busy_time) observe_busy_time(rank_, timer_, *run);
    observe_outputs(rank_, timer_, *run);
  }
  if (!rank_.method().check) return;
  for (VariantRun* run : alive()) run->check();
}

std::vector<RowReport> CaseRun::gather_reports() {
  std::vector<RowReport> reports;
  for (const auto& run : runs_) {
    if (run->reports_times()) {
      gather_findings(rank_.control(), run->findings, run->report);
    } else {
      run->report.samples_us.clear();
    }
    reports.push_back({run->row_index, std::move(run->report)});
  }
  return reports;
}

}  // namespace ranksweep
