#include "worker/resources/slot.hpp"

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

std::byte* Slot::address_on(Buffer buffer, int rank) const {
  const Region& region = *regions_.at(buffer.index());
  // A buffer that does not rotate has one slot.
  return rank_.pool().address(region, index_ % region.slots, rank) +
         buffer.offset() * size_of(buffer.type());
}

std::vector<std::byte> Slot::argument_bytes(const detail::Argument& argument) const {
  if (const auto* plain = std::get_if<detail::PlainArgument>(&argument)) return plain->bytes;
  if (const auto* buffer = std::get_if<Buffer>(&argument)) return bytes_of(address(*buffer));

  const Buffer shared = std::get<PeerBuffers>(argument).buffer;
  if (!regions_.at(shared.index())->is_peer_visible) {
    throw Error("a hook passes peers() of a buffer that it did not pass during set-up");
  }
  device::Peers<std::byte> all{
      .rank = rank_.control().rank(),
      .size = rank_.control().size(),
      .timeout_ns = static_cast<device::uint64>(rank_.deadline_seconds() * 1e9)};
  for (int peer = 0; peer < all.size; ++peer) all.of[peer] = address_on(shared, peer);
  return bytes_of(all);
}

Enqueue Slot::bind(const LaunchOperation& launch) const {
  const auto packed = std::make_shared<PackedArguments>();
  for (const detail::Argument& argument : launch.arguments) {
    packed->pointers.push_back(packed->values.emplace_back(argument_bytes(argument)).data());
  }
  return [kernel = launch.kernel, grid = launch.grid, packed] {
    kernel->launch(grid, packed->pointers.data());
  };
}

Enqueue Slot::bind(const CollectiveOperation& collective) const {
  return rank_.communicator().prepare(collective.call, address(collective.send),
                                      address(collective.receive));
}

Enqueue Slot::bind(const CopyOperation& copy) const {
  return [&device = rank_.device(), to = address(copy.to), from = address(copy.from),
          size = copy.to.bytes()] { device.copy(to, from, size); };
}

Enqueue Slot::bind(const ZeroOperation& zero) const {
  return [&device = rank_.device(), to = address(zero.buffer), size = zero.buffer.bytes()] {
    device.set(to, 0, size);
  };
}

Enqueue Slot::bind(const NativeHook& hook) const {
  return [slot = *this, &hook] { hook(slot); };
}

Enqueue Slot::bind(const Operation& operation) const {
  Enqueue work = std::visit([this](const auto& what) { return bind(what); }, operation.what);
  if (operation.sync_point.empty()) return work;
  return [work = std::move(work)] { sync_position.make_call(0, work); };
}

void Slot::run(const std::vector<Operation>& operations) const {
  for (const Operation& operation : operations) bind(operation)();
}

std::vector<std::byte> Slot::bytes(Buffer buffer) const {
  std::vector<std::byte> content(buffer.bytes());
  if (!content.empty()) rank_.device().download(content.data(), address(buffer), content.size());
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
