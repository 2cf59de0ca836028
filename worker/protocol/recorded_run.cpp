#include "worker/protocol/recorded_run.hpp"

#include <algorithm>
#include <functional>

#include "core/errors.hpp"
#include "worker/protocol/matching.hpp"
#include "worker/protocol/moments.hpp"
#include "worker/protocol/observations.hpp"

namespace ranksweep {
namespace {

/// Ends a hook that another rank has left. No std::exception, so that a user's `catch` lets it by.
struct PeerLeft {};

/// A rank that has left its hook goes on answering, so that no other waits for it.
class HookConnection final : public Connection {
 public:
  explicit HookConnection(RecordedRun& run) : run_(run) {
    for (const DeclaredGroup& group : run.declarations().groups) {
      natives_.push_back(run.resources().slot(0).within(group.split));
    }
  }

  const Native& native() const override { return natives_.front(); }
  const Native& native(Group group) const override {
    return natives_[run_.declarations().index_of(group)];
  }

  std::vector<std::string> all_gather_bytes(std::string_view bytes) const override {
    run_.rank().note_progress();
    const std::vector<std::string> all =
        run_.rank().control().all_gather(present + std::string(bytes));
    has_peer_left_ = std::ranges::any_of(all, &std::string::empty);
    if (has_peer_left_) throw PeerLeft{};
    std::vector<std::string> in_world;
    for (const int rank : run_.rank().world().ranks)
      in_world.push_back(all[std::size_t(rank)].substr(1));
    return in_world;
  }

  void leave() const {
    while (!run_.rank().control().first_of("").empty()) {
    }
  }
  bool has_peer_left() const { return has_peer_left_; }

 private:
  static constexpr char present = '+';

  RecordedRun& run_;
  std::vector<Slot> natives_;
  mutable bool has_peer_left_ = false;
};

/// Runs a workload's `connect` or `disconnect` on all ranks, and votes on how it went.
Ballot run_connection_hook(RecordedRun& run, const ConnectionHook& hook, std::string_view name) {
  if (!hook) return {};
  Rank& rank = run.rank();
  rank.stream().wait();
  rank.control().barrier();
  const HookConnection connection(run);
  const Ballot local = attempt([&] {
    hook(connection);
    return Ballot{};
  });
  connection.leave();

  Ballot outcome = vote(rank, connection.has_peer_left() ? Ballot{} : local);
  if (outcome.status == Status::ok && !rank.control().all(!connection.has_peer_left())) {
    const Ballot early{Status::failed, "returned while other ranks still called all_gather"};
    outcome = vote(rank, connection.has_peer_left() ? Ballot{} : early);
  }
  if (outcome.status == Status::failed) outcome.text = fmt::format("in {}, {}", name, outcome.text);
  return outcome;
}

Declarations nothing_declared(Rank& rank, const VariantSpec& spec) {
  const RankGroup& world = rank.world();
  const auto first_rank = static_cast<std::uint64_t>(world.ranks.front());
  return {.rank = world.control.rank(),
          .world_size = world.control.size(),
          .seed = rank.method().seed,
          .input_seed = rank.method().seed ^ (first_rank << 40),
          .places = places_of(world.ranks, rank.placement().hosts),
          .sm_count = rank.sm_count(),
          .load_kernel = [&](const KernelSpec& kernel) -> LoadedKernel& {
            return rank.kernel(kernel, spec.kernels);
          }};
}

/// Native code and hooks may, for all that is known of them.
bool may_communicate(const RecordedVariant& variant) {
  const auto uses_library = [](const Operation& operation) {
    return std::holds_alternative<CollectiveOperation>(operation.what) ||
           std::holds_alternative<ExchangeOperation>(operation.what) ||
           std::holds_alternative<NativeHook>(operation.what);
  };
  return variant.workload.connect ||
         std::ranges::any_of(variant.declarations.groups, &DeclaredGroup::has_peers) ||
         std::ranges::any_of(variant.sequences(), [&](const auto* operations) {
           return std::ranges::any_of(*operations, uses_library);
         });
}

}  // namespace

void Connection::skip(const std::string& reason) { throw Skip{reason}; }

void Connection::refuse_size(std::size_t local, std::size_t other) {
  throw Error("all_gather was given {} bytes here, and {} on another rank", local, other);
}

RecordedRun::RecordedRun(Rank& rank, const VariantSpec& spec)
    : VariantRun(rank, spec), variant_{nothing_declared(rank, spec)}, resources_(rank, variant_) {}

void RecordedRun::set_up(const Variant& variant, const Params& params) {
  record_and_vote(variant, params);
  if (is_alive() && rank_.control().all(variant_.call.empty()))
    set_status({Status::failed, "the call has no operation, so there is nothing to time"});
  if (is_alive()) agree_on_resources();
}

void RecordedRun::record_and_vote(const Variant& variant, const Params& params) {
  set_status(vote(rank_, attempt([&] { return record_set_up(variant, params); })));
  if (is_alive()) set_status(vote_on_schedules(rank_, variant_));
}

void RecordedRun::agree_on_resources() {
  if (std::string reason = resources_.make_groups(library()); !reason.empty()) {
    return set_status({Status::skipped, std::move(reason)});
  }
  check_nccl_conditions(*this);
  if (is_alive()) resources_.agree_on_buffers(fixed_batch());
}

Ballot RecordedRun::record_set_up(const Variant& variant, const Params& params) {
  variant_.set_up(variant.setup, {rank_.spec().backend, declarations().world_size, params});
  const Library& chosen_library = library();
  const auto is_collective = [](const Operation& operation) {
    return std::holds_alternative<CollectiveOperation>(operation.what);
  };
  if (!spec().library.algorithm.empty() && std::ranges::none_of(variant_.call, is_collective))
    return {Status::skipped, "it calls no collective of the library, so it has no algorithm"};
  if (!rank_.has_library() && may_communicate(variant_))
    return {Status::skipped, "on CPU ranks it needs MPI, and torchrun starts ranks without MPI"};
  for (const auto* operations : variant_.sequences()) {
    for (const Operation& operation : *operations) {
      const auto* collective = std::get_if<CollectiveOperation>(&operation.what);
      const std::string reason = collective ? chosen_library.why_unsupported(collective->call) : "";
      if (!reason.empty()) return {Status::skipped, reason};
    }
  }
  adjust_buffers(variant_.declarations.buffers);
  for (const DeclaredBuffer& buffer : declarations().buffers) {
    if (!comes_from_library(buffer.kind)) continue;
    // The default library allocates for all variants, whichever library they call.
    std::string reason = chosen_library.why_unsupported(buffer.kind);
    if (reason.empty()) reason = rank_.library().why_unsupported(MemoryKind::library);
    if (!reason.empty()) return {Status::skipped, reason};
  }
  return {Status::ok, variant_.signature()};
}

void RecordedRun::connect() {
  enter(Phase::connection);
  set_status(run_connection_hook(*this, workload().connect, "connect"));
  is_connected_ = is_alive();
}

void RecordedRun::disconnect() {
  if (!is_connected_) return;
  enter(Phase::disconnection);
  rank_.stream().wait();
  end_calls();
  const Ballot outcome = run_connection_hook(*this, workload().disconnect, "disconnect");
  if (is_alive() && outcome.status != Status::ok) set_status(outcome);
}

Enqueue RecordedRun::bind_calls() {
  calls_.resize(used_slots());
  for (std::size_t index = 0; index < calls_.size(); ++index) {
    if (!calls_[index].empty()) continue;
    for (const Operation& operation : variant_.call)
      calls_[index].push_back(slot(index).bind(operation));
  }
  resources_.prepare_slots(used_slots());
  return [this] {
    for (std::size_t number = 0; number < batch(); ++number) call(number);
  };
}

void RecordedRun::make_first_call() {
  std::string refusal;
  for (std::size_t i = 0; i < variant_.call.size(); ++i) {
    try {
      calls_.front()[i]();
    } catch (const AlgorithmRefused& refused) {
      refusal = refused.what();
    }
    rank_.stream(variant_.call[i].stream).wait();
    sync_position.note_device_idle();
  }
  if (spec().library.algorithm.empty()) return;
  refusal = rank_.control().first_of(refusal);
  if (!refusal.empty()) set_status({Status::skipped, refusal});
}

Graph RecordedRun::record_graph() {
  if (workload().before_capture) workload().before_capture(slot(0));
  Graph graph;
  try {
    graph = rank_.stream().capture(bind_calls(), graph_upload());
  } catch (const std::exception& error) {
    throw Error(
        "the call cannot be captured in a graph ({}); if it must wait for the GPU or "
        "allocate, use --mode eager",
        error.what());
  }
  if (workload().after_capture) workload().after_capture(slot(0));
  if (graph.launch && rank_.placement().gpu && variant_.waits_for_other_ranks()) {
    graph.launch = [launch = std::move(graph.launch),
                    group = resources_.bindings().awaited_group(variant_.call)] {
      sync_position.make_call(group, launch);
    };
  }
  return graph;
}

void RecordedRun::check() { check_variant(*this, {}); }

void RecordedRun::refresh() {
  for (const DeclaredBuffer& buffer : declarations().buffers) {
    if (buffer.role == Role::in_place) resources_.fill_timed(buffer, used_slots());
  }
  reset();
}

CallTraits RecordedRun::traits() const {
  return {.waits_for_other_ranks = variant_.waits_for_other_ranks(),
          .has_unequal_roles = variant_.has_unequal_roles(),
          .has_branches = variant_.has_branches(),
          .uses_windows = variant_.uses(MemoryKind::window)};
}

std::vector<std::span<const std::byte>> RecordedRun::rotating_memory() const {
  std::vector<std::span<const std::byte>> ranges;
  for (const DeclaredBuffer& buffer : declarations().buffers) {
    if (!rotates(buffer.role) || buffer.whole.count() == 0) continue;
    ranges.emplace_back(slot(0).pointer<std::byte>(buffer.whole),
                        used_slots() * resources_.region(buffer.whole).stride);
  }
  return ranges;
}

const RankGroup& RecordedRun::timed_group() const {
  const std::vector<RankGroup*>& groups = resources_.bindings().groups;
  for (std::size_t split = 1; split < groups.size(); ++split) {
    if (groups[split]->is_whole_job()) continue;
    if (!rank_.control().all(!variant_.works_within(split))) return *groups[split];
  }
  return rank_.world();
}

std::vector<OutputStatistics> RecordedRun::output_statistics() const {
  std::vector<OutputStatistics> all;
  for (const DeclaredBuffer& buffer : declarations().buffers) {
    if (!is_result(buffer.role) || buffer.whole.count() == 0) continue;
    Moments moments;
    in_parts(buffer.whole, [&](Buffer part) { moments.add(slot(0).values(part)); });
    all.push_back(moments.of(buffer.shape.dimensions, to_string(buffer.whole.type())));
  }
  return all;
}

Measured RecordedRun::measured() const {
  return {median_us(), [this](Buffer buffer) { return slot(0).values(buffer); }};
}

Metrics RecordedRun::memory() const {
  std::size_t bytes = 0;
  for (const DeclaredBuffer& buffer : declarations().buffers) bytes += buffer.whole.bytes();
  for (const KernelCheck& check : declarations().kernel_checks) bytes -= check.mismatches.bytes();
  return {
      {metric::peak_memory.name, static_cast<double>(bytes)},
      {metric::harness_memory.name, static_cast<double>(rank_.pool().reserved_bytes() - bytes)}};
}

}  // namespace ranksweep
