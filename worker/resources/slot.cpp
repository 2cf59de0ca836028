#include "worker/resources/slot.hpp"

#include <algorithm>

#include <ranksweep/device/element.h>
#include <ranksweep/device/peers.h>

#include "core/errors.hpp"
#include "core/hash.hpp"

namespace ranksweep {
namespace {

template <typename T>
std::vector<std::byte> bytes_of(const T& value) {
  const auto bytes = std::as_bytes(std::span(&value, 1));
  return {bytes.begin(), bytes.end()};
}

struct PackedArguments {
  std::vector<std::vector<std::byte>> values;
  std::vector<void*> pointers;
};

}  // namespace

std::uint64_t Bindings::awaited_group(std::span<const Operation> operations) const {
  const RankGroup* awaited = nullptr;
  for (const Operation& operation : operations) {
    for (const SyncPoint& point : operation.sync_points) {
      const bool is_another = awaited != nullptr && awaited != groups[point.group];
      if (point.is_transfer() || is_another) return SyncPosition::no_group;
      awaited = groups[point.group];
    }
  }
  return (awaited != nullptr ? awaited : groups.front())->id;
}

Slot Slot::within(std::size_t group, std::size_t stream) const {
  Slot slot = *this;
  slot.group_ = group;
  slot.stream_ = &rank_.stream(stream);
  return slot;
}

std::byte* Slot::address_on(Buffer buffer, int rank) const {
  const Region& region = *bindings_.regions.at(buffer.index());
  // A buffer that does not rotate has one slot.
  return rank_.pool().address(region, index_ % region.slots, rank) +
         buffer.offset() * size_of(buffer.type());
}

std::vector<std::byte> Slot::argument_bytes(const detail::Argument& argument) const {
  if (const auto* plain = std::get_if<detail::PlainArgument>(&argument)) return plain->bytes;
  if (const auto* buffer = std::get_if<Buffer>(&argument)) return bytes_of(address(*buffer));
  return bytes_of(peers<std::byte>(std::get<PeerBuffers>(argument)));
}

void Slot::find_peers(const PeerBuffers& shared, void* all) const {
  const std::size_t index = shared.group ? declarations_.index_of(*shared.group) : group_;
  const RankGroup& group = *bindings_.groups[index];
  const DeclaredBuffer& declared = declarations_.buffers.at(shared.buffer.index());
  if (bindings_.regions[shared.buffer.index()]->kind != MemoryKind::peer ||
      std::ranges::count(bindings_.peer_groups, &group) == 0 ||
      declared.barrier_group.value_or(index) != index) {
    throw Error(
        "a hook asks for the peers of {}, which no step shares within that group; list it in "
        "`step.native(hook, {{...}})`",
        declarations_.describe(shared.buffer));
  }
  device::Peers<std::byte> found{
      .rank = group.control.rank(),
      .size = group.control.size(),
      .timeout_ns = static_cast<device::uint64>(rank_.deadline_seconds() * 1e9)};
  std::ranges::transform(group.ranks, found.of,
                         [&](int peer) { return address_on(shared.buffer, peer); });
  std::memcpy(all, &found, sizeof found);
}

std::vector<Message> Slot::messages(const std::vector<Transfer>& transfers) const {
  std::vector<Message> bound;
  bound.reserve(transfers.size());
  for (const auto& [peer, buffer] : transfers) {
    bound.push_back({peer, pointer<std::byte>(buffer), buffer.bytes()});
  }
  return bound;
}

Enqueue Slot::bind(const LaunchOperation& launch) const {
  const auto packed = std::make_shared<PackedArguments>();
  for (const detail::Argument& argument : launch.arguments) {
    packed->pointers.push_back(packed->values.emplace_back(argument_bytes(argument)).data());
  }
  return [stream = stream_, kernel = launch.kernel, grid = launch.grid, packed] {
    kernel->launch(*stream, grid, packed->pointers.data());
  };
}

Enqueue Slot::bind(const CollectiveOperation& collective) const {
  return group_communicator().prepare(*stream_, collective.call, address(collective.send),
                                      address(collective.receive));
}

Enqueue Slot::bind(const ExchangeOperation& exchange) const {
  return group_communicator().prepare_exchange(*stream_, messages(exchange.sends),
                                               messages(exchange.receives));
}

Enqueue Slot::bind(const CopyOperation& copy) const {
  return [stream = stream_, to = address(copy.to), from = address(copy.from),
          size = copy.to.bytes()] { stream->copy(to, from, size); };
}

Enqueue Slot::bind(const ZeroOperation& zero) const {
  return [stream = stream_, to = address(zero.buffer), size = zero.buffer.bytes()] {
    stream->set(to, 0, size);
  };
}

Enqueue Slot::bind(const FollowOperation& follow) const {
  return [stream = stream_, &other = rank_.stream(follow.stream)] { stream->follow(other); };
}

Enqueue Slot::bind(const NativeHook& hook) const {
  return [slot = *this, &hook] { hook(slot); };
}

Enqueue Slot::bind(const Operation& operation) const {
  const Slot slot = within(operation.group, operation.stream);
  Enqueue work = std::visit([&](const auto& what) { return slot.bind(what); }, operation.what);
  if (operation.sync_points.empty()) return work;
  return [work = std::move(work), group = bindings_.awaited_group({&operation, 1})] {
    sync_position.make_call(group, work);
  };
}

void Slot::run(const std::vector<Operation>& operations) const {
  for (const Operation& operation : operations) bind(operation)();
}

std::vector<std::byte> Slot::bytes(Buffer buffer) const {
  std::vector<std::byte> content(buffer.bytes());
  if (!content.empty()) stream_->download(content.data(), address(buffer), content.size());
  return content;
}

std::string Slot::digest(Buffer buffer) const {
  const std::vector<std::byte> content = bytes(buffer);
  return ranksweep::digest({reinterpret_cast<const char*>(content.data()), content.size()});
}

std::vector<double> Slot::values(Buffer buffer) const {
  const std::vector<std::byte> content = bytes(buffer);
  return device::with_type(static_cast<int>(buffer.type()), [&](auto element) {
    std::vector<double> elements(buffer.count());
    for (std::size_t i = 0; i < elements.size(); ++i) {
      std::memcpy(&element, &content[i * sizeof element], sizeof element);
      elements[i] = static_cast<double>(element);
    }
    return elements;
  });
}

void in_parts(Buffer buffer, const std::function<void(Buffer)>& body) {
  constexpr std::size_t part = std::size_t{1} << 20;
  for (std::size_t first = 0; first < buffer.count(); first += part) {
    body(buffer.slice(first, std::min(part, buffer.count() - first)));
  }
}

}  // namespace ranksweep
