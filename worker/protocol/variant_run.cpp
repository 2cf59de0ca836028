#include "worker/protocol/variant_run.hpp"

#include <algorithm>
#include <functional>

#include "core/errors.hpp"
#include "core/statistics.hpp"
#include "worker/api/registry.hpp"
#include "worker/protocol/matching.hpp"

namespace ranksweep {
namespace {

Declarations nothing_declared(Rank& rank) {
  const RankGroup& world = rank.world();
  const auto first_rank = static_cast<std::uint64_t>(world.ranks.front());
  return {.rank = world.control.rank(),
          .world_size = world.control.size(),
          .seed = rank.method().seed,
          .input_seed = rank.method().seed ^ (first_rank << 40),
          .places = places_of(world.ranks, rank.placement().hosts),
          .sm_count = rank.sm_count(),
          .load_kernel = std::bind_front(&Rank::kernel, &rank)};
}

}  // namespace

VariantRun::VariantRun(Rank& rank, const VariantSpec& spec)
    : row_index(spec.row),
      rank_(rank),
      spec_(spec),
      variant_{nothing_declared(rank)},
      resources_(rank, variant_) {
  row.world_size = declarations().world_size;
}

void VariantRun::set_up(const CaseSpec& what) {
  set_status(vote(rank_, attempt([&] { return record_set_up(what); })));
  if (is_alive()) set_status(vote_on_schedules(rank_, variant_));
  if (!is_alive()) return;
  if (rank_.control().all(variant_.call.empty())) {
    return set_status({Status::failed, "the call has no operation, so there is nothing to time"});
  }
  if (std::string lack = resources_.make_groups(); !lack.empty()) {
    return set_status({Status::skipped, std::move(lack)});
  }
  resources_.agree_on_buffers(spec_.batch ? spec_.batch : rank_.method().batch);
}

Ballot VariantRun::record_set_up(const CaseSpec& what) {
  const Backend backend = rank_.spec().backend;
  variant_.set_up(find_variant(find_benchmark(what.benchmark), spec_.name, backend).setup,
                  {backend, declarations().world_size, what.params});
  for (const auto* operations : variant_.sequences()) {
    for (const Operation& operation : *operations) {
      const auto* collective = std::get_if<CollectiveOperation>(&operation.what);
      const std::string lack = collective ? rank_.library().why_unsupported(collective->call) : "";
      if (!lack.empty()) return {Status::skipped, lack};
    }
  }
  for (const DeclaredBuffer& buffer : declarations().buffers) {
    const std::string lack =
        is_librarys(buffer.kind) ? rank_.library().why_unsupported(buffer.kind) : "";
    if (!lack.empty()) return {Status::skipped, lack};
  }
  return {Status::ok, variant_.signature()};
}

std::size_t VariantRun::max_batch() const {
  const Rotation& rotation = resources_.rotation();
  return rotation.in_place ? std::min(resources_.slots(), rotation.max_batch) : rotation.max_batch;
}

void VariantRun::set_batch(std::size_t calls) {
  batch_ = calls;
  calls_.resize(std::min(calls, resources_.slots()));
  for (std::size_t index = 0; index < calls_.size(); ++index) {
    if (!calls_[index].empty()) continue;
    for (const Operation& operation : variant_.call)
      calls_[index].push_back(slot(index).bind(operation));
  }
  replay_ = [this] {
    for (std::size_t number = 0; number < batch_; ++number) call(number);
  };
  resources_.prepare_slots(used_slots());
}

void VariantRun::call_step_by_step() const {
  for (std::size_t i = 0; i < variant_.call.size(); ++i) {
    calls_.front()[i]();
    rank_.stream(variant_.call[i].stream).wait();
    sync_position.note_device_idle();
  }
}

bool VariantRun::capture() {
  if (workload().before_capture) workload().before_capture(slot(0));
  Graph graph;
  try {
    row.algorithm = rank_.library().algorithms_of([&] { graph = rank_.stream().capture(replay_); });
  } catch (const std::exception& error) {
    throw Error(
        "the call cannot be captured in a graph ({}); if it must wait for the GPU or "
        "allocate, use --mode eager",
        error.what());
  }
  if (workload().after_capture) workload().after_capture(slot(0));
  is_captured_ = true;
  has_host_nodes_ = graph.has_host_nodes;
  const bool has_work = graph.launch != nullptr;
  replay_ = has_work ? std::move(graph.launch) : [] {};
  if (rank_.placement().gpu && variant_.waits_for_other_ranks()) {
    replay_ = [launch = std::move(replay_),
               group = resources_.bindings().awaited_group(variant_.call)] {
      sync_position.make_call(group, launch);
    };
  }
  return has_work;
}

void VariantRun::refresh() {
  for (const DeclaredBuffer& buffer : declarations().buffers) {
    if (buffer.role == Role::in_place) resources_.fill_timed(buffer, used_slots());
  }
  reset();
}

void VariantRun::enter(Phase phase) const {
  rank_.enter(phase, row_index);
  // No step has more than two replays, and a check may slow one down several times.
  rank_.allow(call_seconds_ * static_cast<double>(batch_) * (phase == Phase::check ? 8 : 3));
}

double VariantRun::median_us() const { return median(row.launches.at(0).samples_us); }

void VariantRun::set_status(const Ballot& outcome) {
  row.status = outcome.status;
  row.message = outcome.text;
}

}  // namespace ranksweep
