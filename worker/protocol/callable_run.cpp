#include "worker/protocol/callable_run.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "worker/protocol/moments.hpp"
#include "worker/resources/variant_resources.hpp"

namespace ranksweep {
namespace {

/// How long a rank that has skipped or failed waits for the others, which may be waiting for it.
constexpr std::chrono::seconds grace{3};
/// A result of few values needs this many rounds to show its scale.
constexpr int rounds_for_few_values = 8;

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
  if (came_through) rank_.stream().wait();

  const bool have_all_come =
      came_through ? control.barrier_within() : control.barrier_within(grace);
  const double through = have_all_come ? control.sum(came_through ? 1 : 0) : 1;
  if (!came_through && through > 0) {
    StatePublisher::abort_with(ballot.text,
                               ballot.status == Status::skipped ? Ending::skipped : Ending::error);
  }
  return vote(rank_, ballot);
}

void CallableRun::set_up(const Variant& /*variant*/, const Params& params) {
  set_status(run_and_vote([&] {
    callable_ = make_callable_(params);
    facts_ = callable_->facts();
    return Ballot{Status::ok, facts_.signature};
  }));
  if (!is_alive()) return;
  rotation_ = agree_on_rotation(rank_, static_cast<double>(facts_.slot_bytes),
                                !rank_.control().all(!facts_.overwrites_inputs), facts_.workload,
                                fixed_batch());
}

Enqueue CallableRun::bind_calls() {
  Enqueue loop = callable_->bind(batch(), used_slots());
  memory_ = callable_->argument_memory();
  return counted_as_call(std::move(loop));
}

void CallableRun::make_first_call() {
  set_status(run_and_vote([&] {
    peak_bytes_ = callable_->warm_up();
    return Ballot{};
  }));
}

void CallableRun::call(std::size_t number) const {
  sync_position.make_call(SyncPosition::no_group, [&] { callable_->call(number); });
}

Graph CallableRun::record_graph() {
  if (!rank_.placement().gpu) return {bind_calls()};
  rank_.allow_compiling();
  Graph graph = callable_->capture();
  rank_.allow(0);
  if (!graph.launch) return graph;
  // The first launch uploads the graph and may load kernels, which a shut gate would block.
  refresh();
  rank_.stream().wait();
  graph.launch();
  rank_.stream().wait();
  graph.launch = counted_as_call(std::move(graph.launch));
  return graph;
}

Inspection CallableRun::run_check_round(int round, bool is_one_call) {
  enter(Phase::check);
  set_status(run_and_vote([&] {
    callable_->prepare_check(round);
    return Ballot{};
  }));
  if (!is_alive()) return {};

  enter(Phase::check);
  is_one_call ? call(batch() - 1) : replay();
  rank_.stream().wait();
  rank_.control().barrier();
  Inspection inspection;
  set_status(run_and_vote([&] {
    inspection = callable_->inspect();
    return Ballot{};
  }));
  return inspection;
}

Ballot CallableRun::judge(Scorecard& scorecard, std::size_t number, CallResult& result,
                          double least_scale) {
  const double scale = std::max(root_mean_square(result.expected), least_scale);
  const ErrorLimits limits =
      result.tolerance
          ? ErrorLimits{*result.tolerance}
          : default_limits(result.type, rank_.world().control.size(), scale, result.values.size());
  const device::Mismatches found = scorecard.compare(number, result.expected, result.values, limits,
                                                     result.tolerance.has_value());
  rank_.note_progress();
  if (is_within(found, limits)) return {};

  const std::string subject =
      fmt::format("result {} ({}[{}])", number, result.type_name, fmt::join(result.shape, ", "));
  if (found.count == 0) {
    return {Status::wrong, fmt::format("{} {}; if that is meant, give the workload a tolerance",
                                       subject, describe_drift(found, limits))};
  }
  scorecard.note_wrong(found.count);
  const std::string index = index_in_shape(found.first_index, result.shape);
  return {Status::wrong,
          fmt::format("{} has {}", subject, describe_mismatches(found, index, false))};
}

void CallableRun::check() {
  const Control& control = rank_.control();
  Scorecard scorecard(control);
  std::map<std::size_t, std::vector<CallResult>> small_results;
  bool has_compared = false;
  std::string why_unchecked;
  // Without a reference, there are still the inputs to look at.
  int rounds = facts_.has_reference && !spec().has_passed ? replay_rounds : 1;
  for (int round = 1; round <= rounds; ++round) {
    // In a replay, a result that lags one call behind may come from the same inputs. This comes
    // last, since the graph's own results are then out of reach.
    const bool is_one_call = round > 1 && round == rounds && batch() > 1;
    Inspection inspection = run_check_round(round, is_one_call);
    if (!is_alive()) break;

    Ballot first{inspection.error.empty() ? Status::ok : Status::wrong, inspection.error};
    for (std::size_t number = 0; number < inspection.results.size(); ++number) {
      CallResult& result = inspection.results[number];
      has_compared = true;
      if (result.values.size() < enough_for_a_scale) {
        small_results[number].push_back(std::move(result));
      } else {
        keep_first(first, judge(scorecard, number, result, 0));
      }
    }
    set_status(vote(rank_, first));
    why_unchecked = control.first_of(inspection.why_unchecked);
    if (!is_alive() || !why_unchecked.empty()) break;
    if (facts_.has_reference && !control.all(small_results.empty())) rounds = rounds_for_few_values;
  }

  Ballot first;
  for (auto& [number, results] : small_results) {
    std::vector<double> all;
    for (const CallResult& result : results) std::ranges::copy(result.expected, back_inserter(all));
    for (CallResult& result : results)
      keep_first(first, judge(scorecard, number, result, root_mean_square(all)));
  }
  if (is_alive()) set_status(vote(rank_, first));
  record_verdict(scorecard, facts_.has_reference, [&]() -> std::string {
    if (!why_unchecked.empty()) return why_unchecked;
    if (control.all(!has_compared)) return "the call returns nothing and overwrites no argument";
    return scorecard.why_inconclusive(
        [](std::size_t number) { return fmt::format("result {}", number); });
  });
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
          .has_bound_arguments = facts_.has_bound_arguments,
          .may_compile = true};
}

std::vector<OutputStatistics> CallableRun::output_statistics() const {
  std::vector<OutputStatistics> all;
  for (const CallResult& result : callable_->results()) {
    Moments moments;
    moments.add(result.values);
    all.push_back(moments.of(result.shape, result.type_name));
  }
  return all;
}

Metrics CallableRun::memory() const {
  Metrics metrics{
      {metric::harness_memory.name, static_cast<double>(used_slots() * facts_.slot_bytes)}};
  if (peak_bytes_) metrics[metric::peak_memory.name] = static_cast<double>(*peak_bytes_);
  return metrics;
}

}  // namespace ranksweep
