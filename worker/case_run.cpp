#include "worker/case_run.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include <fmt/format.h>

#include "worker/checker.hpp"
#include "worker/observations.hpp"

namespace ranksweep {
namespace {

double seconds_since(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

CaseRun::CaseRun(Rank& rank, Timer& timer, const CaseOrder& order)
    : rank_(rank), timer_(timer), order_(order), used_bytes_before_(rank.device().used_bytes()) {}

std::vector<IndexedRow> CaseRun::run() {
  rank_.begin_case(order_.benchmark + " " + format_params(order_.params));
  set_up();
  allocate();
  for (Contender* contender : alive()) warm_up(*contender);
  sample();
  inspect();
  std::vector<IndexedRow> rows = gather_rows();
  rank_.end_case();
  return rows;
}

std::vector<Contender*> CaseRun::alive() {
  std::vector<Contender*> contenders;
  for (Contender& contender : contenders_) {
    if (contender.is_alive()) contenders.push_back(&contender);
  }
  return contenders;
}

void CaseRun::set_up() {
  for (const VariantOrder& variant : order_.variants) {
    rank_.enter(Phase::set_up, variant.row);
    Contender& contender = contenders_.emplace_back(rank_, variant);
    contender.decide(vote(rank_, contender.set_up(order_)));
    if (contender.is_alive()) contender.agree_on_buffers();
  }
}

/// Gives up rotation first, and then variants, until the rest fits.
void CaseRun::allocate() {
  std::size_t divisor = 1;
  for (std::vector<Contender*> rivals = alive(); !rivals.empty(); rivals = alive()) {
    rank_.enter(Phase::allocation, rivals.back()->row_index);
    std::vector<VariantNeed> needs;
    needs.reserve(rivals.size());
    for (const Contender* contender : rivals) needs.push_back(contender->need(divisor));
    layout_ = lay_out(needs);

    const std::optional<Shortfall> shortfall = rank_.pool().reserve(layout_);
    if (!shortfall) {
      for (std::size_t i = 0; i < rivals.size(); ++i) {
        std::vector<Region*> regions;
        for (const std::size_t region : layout_.region_of[i])
          regions.push_back(&layout_.regions[region]);
        rivals[i]->move_in(std::move(regions), needs[i].slots);
      }
      return;
    }
    if (shortfall->less_might_do && std::ranges::max(needs, {}, &VariantNeed::slots).slots > 1) {
      divisor *= 2;
      continue;
    }
    if (shortfall->of_peer_memory) std::erase_if(rivals, std::not_fn(&Contender::uses_peers));
    // The hungriest goes, so that it takes no other with it; of equals, the last.
    std::ranges::reverse(rivals);
    std::ranges::max(rivals, {}, [](const Contender* contender) {
      const Layout alone = lay_out({contender->need(SIZE_MAX)});
      return alone.private_bytes + alone.peer_bytes;
    })->decide({Status::skipped, shortfall->reason});
    divisor = 1;
  }
}

void CaseRun::warm_up(Contender& contender) {
  // This call loads kernels and connects NCCL, neither of which may happen under capture.
  rank_.enter(Phase::first_call, contender.row_index);
  contender.set_batch(1);
  timer_.prepare(contender);
  contender.call_step_by_step();

  for (std::size_t call = 0; call < rank_.method().warmup.value_or(0); ++call) {
    rank_.enter(Phase::warm_up, contender.row_index);
    contender.refresh();
    rank_.device().wait();
    rank_.control().barrier();
    contender.replay();
  }
  calibrate(contender);

  if (rank_.method().mode == Mode::graph) {
    rank_.enter(Phase::capture, contender.row_index);
    rank_.device().wait();
    if (rank_.control().all(!contender.capture())) {
      contender.decide({Status::failed,
                        "the captured graph is empty, so there is nothing to time; enqueue on the "
                        "stream that the call is given, or use --mode sync"});
      return;
    }
  }
  // The first replay of a graph is slower than the rest.
  rank_.enter(Phase::warm_up, contender.row_index);
  timer_.time_replay(contender);
}

void CaseRun::calibrate(Contender& contender) {
  if (contender.rotation().batch_is_fixed) return contender.set_batch(contender.max_batch());
  // A control row differs from its twin in nothing, not even in this.
  const std::vector<Contender*> rivals = alive();
  const Contender* first_of_name = *std::ranges::find(rivals, contender.name(), &Contender::name);
  if (first_of_name != &contender) return contender.set_batch(first_of_name->batch());

  // The best of a few, since a disturbance only ever makes an estimate too high.
  double call_us = std::numeric_limits<double>::infinity();
  for (int trial = 0; trial < 3; ++trial) {
    rank_.enter(Phase::warm_up, contender.row_index);
    const double replay_us = rank_.control().max(timer_.time_replay(contender));
    call_us = std::min(call_us, replay_us / static_cast<double>(contender.batch()));
    contender.set_batch(batch_for(rank_.order().backend, call_us, contender.max_batch()));
    const bool far_from_a_batch = batch_for(rank_.order().backend, call_us / 8, 2) == 1;
    if (far_from_a_batch) return;
  }
}

void CaseRun::sample() {
  const std::vector<Contender*> rivals = alive();
  if (rivals.empty()) return;
  const Control& control = rank_.control();
  const Readings health_before = rank_.probes().health();
  const auto sampling_start = std::chrono::steady_clock::now();

  const double max_seconds = rank_.method().max_seconds.value_or(
      default_max_seconds(rank_.order().backend, rivals.size()));
  SampleTable own(rivals.size());
  SampleTable slowest(rivals.size());
  for (std::size_t round = 0;;) {
    // Only rank 0's clock counts.
    const SamplingClock clock{max_seconds - seconds_since(start_),
                              seconds_since(sampling_start) / static_cast<double>(round)};
    const auto rounds = static_cast<std::size_t>(control.max(
        control.is_root() ? static_cast<double>(rounds_to_add(rank_.method(), slowest, clock))
                          : 0));
    if (rounds == 0) break;

    std::vector<double> times;
    for (std::size_t i = 0; i < rounds; ++i) sample_round(rivals, round++, times);
    std::vector<double> longest = times;
    control.maximize(longest);
    for (std::size_t first = 0; first < times.size(); first += rivals.size()) {
      // One void sample voids its round, so that the others stay paired.
      const std::span all_ranks(&longest[first], rivals.size());
      if (std::isinf(std::ranges::max(all_ranks))) continue;
      for (std::size_t variant = 0; variant < rivals.size(); ++variant) {
        own[variant].push_back(times[first + variant]);
        slowest[variant].push_back(all_ranks[variant]);
      }
    }
  }

  const Readings health_after = rank_.probes().health();
  for (Contender* contender : rivals) {
    add_readings(contender->row, health_before);
    add_readings(contender->row, health_after);
  }
  describe_samples(rivals, slowest, own);
}

void CaseRun::sample_round(const std::vector<Contender*>& rivals, std::size_t round,
                           std::vector<double>& times) {
  const std::size_t first = times.size();
  times.resize(first + rivals.size());
  for (const std::size_t variant : turn_order(rivals.size(), round)) {
    Contender& contender = *rivals[variant];
    rank_.enter(Phase::timing, contender.row_index);
    // A rival may have pushed this variant's buffers out of a cache that should be warm.
    if (rivals.size() > 1 && rank_.method().cache == CacheState::warm) {
      timer_.prepare(contender);
      timer_.replay(contender);
    }
    times[first + variant] = timer_.time_replay(contender) / contender.operations_per_replay();
  }
}

void CaseRun::describe_samples(const std::vector<Contender*>& rivals, const SampleTable& slowest,
                               const SampleTable& own) {
  const Method& method = rank_.method();
  for (std::size_t variant = 0; variant < rivals.size(); ++variant) {
    Contender& contender = *rivals[variant];
    Row& row = contender.row;
    row.launches = {{static_cast<std::int64_t>(contender.batch()), slowest[variant]}};
    row.work = contender.workload().work;
    observe_own_times(rank_, contender, own[variant]);
    observe_memory(rank_, timer_, contender, used_bytes_before_);
    add_readings(row, {.warnings = rank_.placement().warnings});

    if (!is_precise(slowest, variant, method.precision)) {
      row.warn({"noisy",
                fmt::format("the median or the speed-up is not known to within {:g}%; "
                            "raise {}, or quieten the machine",
                            method.precision * 100, method.samples ? "--samples" : "--max-time")});
    }
    const Rotation& rotation = contender.rotation();
    const bool cold_within = contender.batch() <= contender.used_slots() ||
                             rotation.outlasts_cache(contender.used_slots());
    const bool cold_at_start = timer_.can_evict() || rotation.outlasts_cache(1);
    if (method.cache == CacheState::cold && rotation.slot_bytes > 0 &&
        !(cold_within && cold_at_start)) {
      row.warn({"cache_not_cold",
                "there is too little memory to keep the buffers out of the cache; "
                "free some, or lower --batch"});
    }
    if (!timer_.is_gated()) {
      row.warn({"launch_delay",
                "launches block, so samples include their delay; run without a "
                "profiler and without CUDA_LAUNCH_BLOCKING, or lower --batch"});
    }
  }
}

/// The checks come last, since they overwrite the timed data.
void CaseRun::inspect() {
  for (Contender* contender : alive()) {
    rank_.enter(Phase::report, contender->row_index);
    if (rank_.method().busy_time) observe_busy_time(rank_, timer_, *contender);
    observe_outputs(rank_, timer_, *contender);
  }
  if (!rank_.method().check) return;
  for (Contender* contender : alive()) check_contender(rank_, *contender);
}

std::vector<IndexedRow> CaseRun::gather_rows() {
  rank_.device().wait();
  JournalRecord own;
  for (Contender& contender : contenders_) {
    if (!contender.is_alive() || !rank_.control().is_root()) contender.row.launches.clear();
    own.rows.push_back({contender.row_index, contender.row});
  }

  std::vector<std::vector<Row>> by_variant(contenders_.size());
  for (const std::string& line : rank_.control().gather(serialize(own))) {
    JournalRecord record = parse_journal_record(line);
    for (std::size_t i = 0; i < by_variant.size(); ++i) {
      by_variant[i].push_back(std::move(record.rows[i].row));
    }
  }
  if (!rank_.control().is_root()) return {};
  for (std::size_t i = 0; i < by_variant.size(); ++i) {
    own.rows[i].row = merge_rank_rows(std::move(by_variant[i]));
  }
  return own.rows;
}

}  // namespace ranksweep
