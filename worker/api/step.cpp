#include <ranksweep/step.hpp>

#include <ranksweep/device/peers.h>

#include "core/errors.hpp"
#include "worker/api/declarations.hpp"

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

void require_room(const CollectiveCall& call, const char* side, Buffer buffer, std::size_t count) {
  if (buffer.type() == call.type && buffer.count() >= count) return;
  throw Error("{} needs {} {} elements to {}, and the buffer has {} {}", to_string(call.collective),
              count, to_string(call.type), side, buffer.count(), to_string(buffer.type()));
}

}  // namespace

std::vector<Operation> record(Declarations& declarations, const std::function<void(Step&)>& steps) {
  Recording recording{declarations};
  Step step(recording);
  if (steps) steps(step);
  return std::move(recording.operations);
}

void Step::record_launch(const Kernel& kernel, const Grid& grid,
                         std::vector<detail::Argument> arguments) {
  require_matching_arguments(*kernel.loaded_, kernel.entry_, arguments);
  std::string sync_point;
  for (const detail::Argument& argument : arguments) {
    const auto* shared = std::get_if<PeerBuffers>(&argument);
    if (shared == nullptr) continue;
    DeclaredBuffer& declared = recording_.declarations.buffers.at(shared->buffer.index());
    declared.is_peer_visible = true;
    if (declared.role != Role::barrier) continue;
    if (grid.blocks.x > device::max_barrier_blocks || grid.blocks.y * grid.blocks.z != 1) {
      throw Error("the kernel {} takes a barrier, so its grid is one row of at most {} blocks",
                  kernel.entry_, device::max_barrier_blocks);
    }
    sync_point = fmt::format("a barrier kernel of {} blocks", grid.blocks.x);
  }
  recording_.operations.push_back(
      {LaunchOperation{kernel.loaded_, grid, std::move(arguments)}, sync_point});
}

void Step::all_reduce(Buffer send, Buffer receive, Op op) {
  collective(
      {Collective::all_reduce, send.type(), send.count(), recording_.declarations.world_size, op},
      send, receive);
}

void Step::all_gather(Buffer send, Buffer receive) {
  collective(
      {Collective::all_gather, send.type(), send.count(), recording_.declarations.world_size}, send,
      receive);
}

void Step::reduce_scatter(Buffer send, Buffer receive, Op op) {
  collective({Collective::reduce_scatter, send.type(), receive.count(),
              recording_.declarations.world_size, op},
             send, receive);
}

void Step::collective(const CollectiveCall& call, Buffer send, Buffer receive) {
  const Declarations& declarations = recording_.declarations;
  if (call.world_size != declarations.world_size || call.root < 0 || call.root >= call.world_size) {
    throw Error("{} is for {} ranks with root {}, in a world of {}", to_string(call.collective),
                call.world_size, call.root, declarations.world_size);
  }
  require_room(call, "send", send, call.send_count(declarations.rank));
  require_room(call, "receive", receive, call.receive_count(declarations.rank));
  recording_.operations.push_back(
      {CollectiveOperation{call, send, receive},
       fmt::format("{} of {} {} ({}, root {})", to_string(call.collective), call.count,
                   to_string(call.type), to_string(call.op), call.root)});
}

void Step::copy(Buffer from, Buffer to) {
  if (from.bytes() != to.bytes()) {
    throw Error("cannot copy {} bytes to a buffer of {}", from.bytes(), to.bytes());
  }
  recording_.operations.push_back({CopyOperation{from, to}});
}

void Step::zero(Buffer buffer) { recording_.operations.push_back({ZeroOperation{buffer}}); }

void Step::native(NativeHook hook) { recording_.operations.push_back({std::move(hook)}); }

}  // namespace ranksweep
