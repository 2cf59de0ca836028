#include "worker/protocol/callable_run.hpp"

#include <algorithm>

#include "core/warnings.hpp"
#include "worker/resources/variant_resources.hpp"

namespace ranksweep {
namespace {

/// How long a rank that has skipped or failed waits for the others, which may be waiting for it.
constexpr std::chrono::seconds grace{3};
/// For a cold cache, the copies of the inputs take up to this many times its size. A replay that
/// reads them all is then long enough to drown the start of a graph.
constexpr double caches_for_copies = 16;
/// Shared arrays that are this small beside the inputs, as a bias is, hardly change a time.
constexpr std::size_t negligible_share = 32;

Enqueue counted_as_call(Enqueue calls) {
  return [calls = std::move(calls)] { sync_position.make_call(SyncPosition::no_group, calls); };
}

}  // namespace

/// Ranks go on only if all came through, or none did: otherwise their groups may be out of step. A
/// rank that ends the launch gives the row the status that the vote would have.
Ballot CallableRun::run_and_vote(const std::function<Ballot()>& work) {
  const Control& control = rank_.control();
  rank_.allow_compiling();
  const Ballot ballot = attempt(work);
  rank_.allow(0);
  const bool came_through = ballot.status == Status::ok;
  if (came_through) wait_for_calls();

  const bool have_all_come =
      came_through ? control.barrier_within() : control.barrier_within(grace);
  const double through = have_all_come ? control.sum(came_through ? 1 : 0) : 1;
  if (!came_through && through > 0) {
    StatePublisher::abort_with(ballot.text,
                               ballot.status == Status::skipped ? Ending::skipped : Ending::error);
  }
  return vote(rank_, ballot);
}

void CallableRun::wait_for_calls() const {
  rank_.stream().wait();
  if (mode_ == Mode::sync) rank_.stream().wait_for_device();
}

void CallableRun::follow(const Steps& steps) {
  for (std::vector<std::string> heard;;) {
    std::optional<std::string> told;
    set_status(run_and_vote([&] {
      told = steps(heard);
      return Ballot{Status::ok, told ? "a further step" : "no further step"};
    }));
    if (!is_alive() || !told) return;
    heard = rank_.control().all_gather(*told);
  }
}

void CallableRun::set_up(const Variant& /*variant*/, const Params& params) {
  set_status(run_and_vote([&] {
    callable_ = make_callable_(params);
    facts_ = callable_->facts();
    return Ballot{Status::ok, facts_.signature};
  }));
  if (!is_alive()) return;
  mode_ = facts_.mode.empty() ? rank_.method().mode : parse_name<Mode>(facts_.mode);
  plan_slots();
}

/// What part of its inputs a call reads is not known, so in a cold replay no two calls have the
/// same copy. Memory that cannot be copied is cold only in a replay of one call.
void CallableRun::plan_slots() {
  const Control& control = rank_.control();
  rotation_ =
      agree_on_rotation(rank_, static_cast<double>(facts_.slot_bytes),
                        !control.all(!facts_.overwrites_inputs), facts_.workload, fixed_batch());
  // On a GPU, overwriting the L2 also evicts memory that could not be found.
  const bool has_only_unknown_memory = facts_.slot_bytes == 0 && rank_.placement().gpu;
  shares_memory_ = !control.all(facts_.shared_bytes * negligible_share <= facts_.slot_bytes &&
                                !has_only_unknown_memory);

  const auto slots_in = [&](double bytes, std::size_t each) {
    const double count = control.min(bytes / static_cast<double>(std::max<std::size_t>(each, 1)));
    return static_cast<std::size_t>(std::clamp(count, 1.0, double(rotation_.max_batch)));
  };
  const bool is_cold = rotation_.cache == CacheState::cold;
  slots_ = rotation_.wanted_slots();
  if (is_cold && rotation_.slot_bytes > 0) {
    slots_ = std::max(
        slots_, slots_in(caches_for_copies * double(rotation_.cache_bytes), facts_.slot_bytes));
  }
  // Half is left for the calls' own needs. CPU ranks have their host's memory in common.
  const int sharers =
      rank_.placement().gpu ? rank_.placement().ranks_on_gpu : rank_.placement().ranks_on_host;
  const double spare = static_cast<double>(rank_.device().free_bytes()) / 2 / std::max(1, sharers);
  slots_ = std::min(slots_, slots_in(spare, facts_.slot_bytes + facts_.result_bytes));
  if (is_cold && shares_memory_) limit_batch(1);
  if (is_cold && rotation_.slot_bytes > 0) limit_batch(slots_);
}

Enqueue CallableRun::bind_calls() {
  return counted_as_call(callable_->bind(batch(), used_slots()));
}

void CallableRun::make_first_call() {
  follow(callable_->warm_up());
  if (!is_alive()) return;
  // The first calls may have made further arrays.
  facts_ = callable_->facts();
  plan_slots();
}

void CallableRun::refresh() {
  // The variant's `reset` may clear flags that a peer's last call has yet to read or to set.
  wait_for_calls();
  rank_.control().barrier();
  callable_->refresh();
}

void CallableRun::rehearse(const Enqueue& replay) {
  refresh();
  wait_for_calls();
  rank_.control().barrier();
  replay();
  wait_for_calls();
}

void CallableRun::call(std::size_t number) const {
  sync_position.make_call(SyncPosition::no_group, [&] { callable_->call(number); });
}

Graph CallableRun::record_graph() {
  if (!rank_.placement().gpu) return {bind_calls()};
  rank_.allow_compiling();
  // A call may register each new address with its peers, which a capture would not allow.
  if (used_slots() > 1) rehearse([&] { replay(); });
  refresh();
  Graph graph = callable_->capture();
  rank_.allow(0);
  if (graph.launch) graph.launch = counted_as_call(std::move(graph.launch));
  // The first launch uploads the graph and may load kernels, which a shut gate would block.
  rehearse(graph.launch ? graph.launch : [] {});
  return graph;
}

void CallableRun::check() {
  enter(Phase::check);
  wait_for_calls();
  rank_.control().barrier();
  follow(callable_->check(!spec().has_passed, mode_ == Mode::sync));
  if (!is_alive()) return;

  const Inspection found = callable_->inspection();
  Scorecard scorecard(rank_.control());
  for (const auto& [result, errors] : found.errors) scorecard.add(result, errors);
  scorecard.note_wrong(found.wrong_elements);
  set_status(vote(rank_, {found.error.empty() ? Status::ok : Status::wrong, found.error}));
  record_verdict(scorecard, facts_.has_check,
                 [&] { return rank_.control().first_of(found.why_unchecked); });
}

void CallableRun::tear_down() {
  if (!callable_) return;
  enter(Phase::tear_down);
  rank_.stream().wait();
  // A peer may still be reading what this rank is about to free.
  rank_.control().barrier();
  end_calls();
  Ballot outcome = run_and_vote([&] {
    std::exchange(callable_, nullptr)->close();
    return Ballot{};
  });
  if (is_alive() && outcome.status != Status::ok)
    set_status({outcome.status, "in its teardown, " + outcome.text});
}

/// What a callable does is not known, so it may well wait for the others.
CallTraits CallableRun::traits() const {
  return {.waits_for_other_ranks = rank_.world().control.size() > 1,
          .is_opaque = true,
          .is_cold_only_once = shares_memory_ && rotation_.cache == CacheState::cold};
}

std::optional<Warning> CallableRun::why_not_cold(bool can_evict) const {
  if (!can_evict) return make_warning("cache_not_cold");
  if (shares_memory_ && batch() > 1) {
    return make_warning("cache_not_cold",
                        "the calls of a replay share memory, such as a module's weights or a bound "
                        "argument, which only the first finds cold",
                        "leave out --batch, or pass --cache warm");
  }
  if (rotation_.slot_bytes == 0 && !shares_memory_) {
    return make_warning("cache_not_cold",
                        "no array of this call was found to flush from the caches",
                        "give its arrays as inputs, or pass --cache warm");
  }
  const Workload& work = facts_.workload;
  const std::size_t touched =
      std::min(work.work.memory_bytes * std::size_t(work.operations), rotation_.slot_bytes);
  if (batch() <= used_slots() || used_slots() * touched >= 2 * rotation_.cache_bytes) return {};
  return make_warning("cache_not_cold",
                      "the batch has more calls than there is room for copies of the inputs",
                      "lower --batch, or give `memory_bytes` to show that a call reads enough");
}

std::vector<OutputStatistics> CallableRun::output_statistics() const {
  return callable_->output_statistics();
}

Metrics CallableRun::memory() const {
  Metrics metrics{
      {metric::harness_memory.name, static_cast<double>(used_slots() * facts_.slot_bytes)}};
  if (facts_.peak_bytes)
    metrics[metric::peak_memory.name] = static_cast<double>(*facts_.peak_bytes);
  return metrics;
}

}  // namespace ranksweep
