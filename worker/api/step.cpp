#include <ranksweep/step.hpp>

#include <algorithm>
#include <set>

#include <ranksweep/device/peers.h>

#include "core/errors.hpp"
#include "worker/api/operations.hpp"

namespace ranksweep {
namespace {

KernelParameter parameter_for(const detail::Argument& argument) {
  if (std::holds_alternative<Buffer>(argument)) return {sizeof(void*), 'p'};
  if (std::holds_alternative<PeerBuffers>(argument)) return {sizeof(device::Peers<void>), 's'};
  const auto& plain = std::get<detail::PlainArgument>(argument);
  return {plain.bytes.size(), plain.kind};
}

std::string describe(KernelParameter parameter) {
  const char* noun = parameter.kind == 'p'   ? "a pointer"
                     : parameter.kind == 'i' ? "an integer"
                     : parameter.kind == 'f' ? "a floating-point number"
                     : parameter.kind == 's' ? "a struct"
                                             : "a value";
  return fmt::format("{} of {} bytes", noun, parameter.size);
}

void require_matching_arguments(const LoadedKernel& kernel, const std::string& entry,
                                const std::vector<detail::Argument>& arguments) {
  const auto parameters = kernel.parameters();
  if (!parameters) return;
  if (parameters->size() != arguments.size()) {
    throw Error("the kernel {} takes {} arguments, and was given {}", entry, parameters->size(),
                arguments.size());
  }
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const KernelParameter wanted = (*parameters)[i];
    const KernelParameter given = parameter_for(arguments[i]);
    if (wanted.size != given.size || (wanted.kind != 0 && wanted.kind != given.kind)) {
      throw Error("argument {} of the kernel {} is {}, and was given {}", i + 1, entry,
                  describe(wanted), describe(given));
    }
  }
}

void require_whole_clusters(const Grid& grid, const std::string& entry) {
  const Extent& blocks = grid.blocks;
  const auto [x, y, z] = grid.cluster;
  if (grid.cluster.count() > 0 && blocks.x % x == 0 && blocks.y % y == 0 && blocks.z % z == 0)
    return;
  throw Error("the kernel {} has {}x{}x{} blocks, which clusters of {}x{}x{} do not divide", entry,
              blocks.x, blocks.y, blocks.z, x, y, z);
}

void require_room(const CollectiveCall& call, const char* side, Buffer buffer, std::size_t count) {
  if (buffer.type() == call.type && buffer.count() >= count) return;
  throw Error("{} needs {} {} elements to {}, and the buffer has {} {}", to_string(call.collective),
              count, to_string(call.type), side, buffer.count(), to_string(buffer.type()));
}

/// Marks the buffer and its group. Returns that group if the buffer is a barrier.
std::optional<std::size_t> share(Recording& recording, const PeerBuffers& shared,
                                 std::size_t step_group) {
  Declarations& declarations = recording.declarations;
  const std::size_t group = shared.group ? declarations.index_of(*shared.group) : step_group;
  DeclaredBuffer& declared = declarations.buffers.at(shared.buffer.index());
  if (comes_from_library(declared.kind)) {
    throw Error("{} is in {} memory, where peer kernels cannot reach it",
                declarations.describe(shared.buffer), name_of(declared.kind));
  }
  declared.kind = MemoryKind::peer;
  declarations.groups[group].has_peers = true;
  if (declared.role != Role::barrier) return std::nullopt;
  if (declared.barrier_group.value_or(group) != group) {
    throw Error("a barrier is passed within two different groups; declare one for each");
  }
  recording.barriers.push_back(shared.buffer.index());
  return declared.barrier_group = group;
}

std::string describe_elements(Buffer buffer) {
  return fmt::format("{} {}", buffer.count(), to_string(buffer.type()));
}

std::vector<Transfer> without_empty(std::vector<Transfer> transfers, const DeclaredGroup& group) {
  for (const Transfer& transfer : transfers) {
    if (transfer.peer >= 0 && transfer.peer < group.size()) continue;
    throw Error("an exchange names rank {}, among {} ranks", transfer.peer, group.size());
  }
  std::erase_if(transfers, [](const Transfer& transfer) { return transfer.buffer.count() == 0; });
  return transfers;
}

std::string describe_transfers_to_self(const std::vector<Transfer>& transfers, int rank) {
  std::vector<std::string> parts;
  for (const Transfer& transfer : transfers) {
    if (transfer.peer == rank) parts.push_back(describe_elements(transfer.buffer));
  }
  return parts.empty() ? "nothing" : join(parts, " and ");
}

}  // namespace

std::vector<Operation> record(Declarations& declarations, const std::function<void(Step&)>& steps) {
  Recording recording{declarations};
  Step step(recording);
  if (steps) steps(step);
  return std::move(recording.operations);
}

Step Step::within(Group group) const {
  Step step = *this;
  step.group_ = recording_.declarations.index_of(group);
  return step;
}

void Step::parallel(const std::vector<std::function<void(Step&)>>& branches) {
  // The first branch stays on the stream that forks.
  const std::size_t trunk = recording_.stream;
  std::vector<std::size_t> streams{trunk};
  ++recording_.open_forks;
  while (streams.size() < branches.size()) {
    streams.push_back(++recording_.last_stream);
    recording_.operations.push_back({FollowOperation{trunk}, group_, streams.back()});
  }
  std::set<std::size_t> taken_barriers;
  for (std::size_t i = 0; i < branches.size(); ++i) {
    const std::size_t first_barrier = recording_.barriers.size();
    recording_.stream = streams[i];
    branches[i](*this);
    const auto used = std::span(recording_.barriers).subspan(first_barrier);
    if (std::ranges::any_of(used, [&](auto barrier) { return taken_barriers.contains(barrier); })) {
      throw Error("two parallel branches use one barrier; declare one for each");
    }
    taken_barriers.insert(used.begin(), used.end());
  }
  recording_.stream = trunk;
  for (const std::size_t stream : std::span(streams).subspan(1)) {
    recording_.add(FollowOperation{stream}, group_);
  }
  if (--recording_.open_forks == 0) recording_.last_stream = 0;
}

void Step::record_launch(const Kernel& kernel, const Grid& grid,
                         std::vector<detail::Argument> arguments) {
  require_matching_arguments(*kernel.loaded_, kernel.entry_, arguments);
  require_whole_clusters(grid, kernel.entry_);
  std::vector<SyncPoint> barriers;
  for (const detail::Argument& argument : arguments) {
    const auto* shared = std::get_if<PeerBuffers>(&argument);
    const auto group = shared != nullptr ? share(recording_, *shared, group_) : std::nullopt;
    if (!group) continue;
    if (grid.blocks.x > device::max_barrier_blocks || grid.blocks.y * grid.blocks.z != 1) {
      throw Error("the kernel {} takes a barrier, so its grid is one row of at most {} blocks",
                  kernel.entry_, device::max_barrier_blocks);
    }
    barriers.push_back({*group, fmt::format("a barrier kernel of {} blocks", grid.blocks.x)});
  }
  if (const auto reason = kernel.loaded_->why_unsupported(grid, !barriers.empty());
      !reason.empty()) {
    throw Skip{fmt::format("the kernel {} cannot run: {}", kernel.entry_, reason)};
  }
  recording_.add(LaunchOperation{kernel.loaded_, grid, std::move(arguments)}, group_,
                 std::move(barriers));
}

void Step::all_reduce(Buffer send, Buffer receive, Op op) {
  const int ranks = recording_.declarations.groups[group_].size();
  collective({Collective::all_reduce, send.type(), send.count(), ranks, op}, send, receive);
}

void Step::all_gather(Buffer send, Buffer receive) {
  const int ranks = recording_.declarations.groups[group_].size();
  collective({Collective::all_gather, send.type(), send.count(), ranks}, send, receive);
}

void Step::reduce_scatter(Buffer send, Buffer receive, Op op) {
  const int ranks = recording_.declarations.groups[group_].size();
  collective({Collective::reduce_scatter, send.type(), receive.count(), ranks, op}, send, receive);
}

void Step::collective(const CollectiveCall& call, Buffer send, Buffer receive) {
  const DeclaredGroup& group = recording_.declarations.groups[group_];
  if (call.world_size != group.size() || call.root < 0 || call.root >= call.world_size) {
    throw Error("{} is for {} ranks with root {}, in a {} of {}", to_string(call.collective),
                call.world_size, call.root, group_ == 0 ? "world" : "group", group.size());
  }
  require_room(call, "send", send, call.send_count(group.rank));
  require_room(call, "receive", receive, call.receive_count(group.rank));
  recording_.add(
      CollectiveOperation{call, send, receive}, group_,
      {{group_, fmt::format("{} of {} {} ({}, root {})", to_string(call.collective), call.count,
                            to_string(call.type), to_string(call.op), call.root)}});
}

void Step::exchange(const std::vector<Transfer>& sends, const std::vector<Transfer>& receives) {
  const DeclaredGroup& group = recording_.declarations.groups[group_];
  ExchangeOperation exchange{without_empty(sends, group), without_empty(receives, group)};
  if (exchange.sends.empty() && exchange.receives.empty()) return;
  const std::string sent = describe_transfers_to_self(exchange.sends, group.rank);
  if (const std::string wanted = describe_transfers_to_self(exchange.receives, group.rank);
      sent != wanted) {
    throw Error("in an exchange, this rank sends {} to itself, and expects {}", sent, wanted);
  }
  std::vector<SyncPoint> transfers;
  for (const auto& [peer, buffer] : exchange.sends) {
    if (peer != group.rank)
      transfers.push_back({group_, describe_elements(buffer), group.rank, peer});
  }
  for (const auto& [peer, buffer] : exchange.receives) {
    if (peer != group.rank)
      transfers.push_back({group_, describe_elements(buffer), peer, group.rank});
  }
  recording_.add(std::move(exchange), group_, std::move(transfers));
}

void Step::copy(Buffer from, Buffer to) {
  if (from.bytes() != to.bytes()) {
    throw Error("cannot copy {} bytes to a buffer of {}", from.bytes(), to.bytes());
  }
  recording_.add(CopyOperation{from, to}, group_);
}

void Step::zero(Buffer buffer) { recording_.add(ZeroOperation{buffer}, group_); }

void Step::native(NativeHook hook) { native(std::move(hook), {}); }

void Step::native(NativeHook hook, const std::vector<PeerBuffers>& shared) {
  std::vector<SyncPoint> barriers;
  for (const PeerBuffers& one : shared) {
    if (const auto group = share(recording_, one, group_)) {
      barriers.push_back({*group, "a native call with a barrier"});
    }
  }
  recording_.add(std::move(hook), group_, std::move(barriers));
}

}  // namespace ranksweep
