#include "worker/resources/pool.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "kernels/host/limits.hpp"

namespace ranksweep {

std::optional<Shortfall> Pool::reserve(const Layout& layout, RankGroup* peers) {
  if (peers != nullptr && !peers->why_no_peer_access.empty()) {
    return Shortfall{peers->why_no_peer_access, true, false};
  }
  const bool fits = std::ranges::all_of(layout.bytes, [&](const auto& need) {
    return bytes_.contains(need.first) && need.second <= bytes_.at(need.first);
  });
  if (fits && (peers == nullptr || peers == peers_)) return {};
  if (peers != nullptr) peers_ = peers;

  // Room for the cases to come: a cold one needs a little over twice the cache.
  const auto room =
      static_cast<std::size_t>(job_.max(4 * static_cast<double>(device_.cache_bytes())));
  BytesByKind roomy = bytes_;
  for (const auto& [kind, needed] : layout.bytes) {
    // In large steps, since NCCL 2.27 never reuses the addresses of a window.
    if (needed > roomy[kind])
      roomy[kind] = std::max({needed, expected_[kind] + room, roomy[kind] / 2 * 3});
  }
  auto shortfall = allocate(roomy);
  if (shortfall && (shortfall->less_might_do || peers == nullptr))
    shortfall = allocate(layout.bytes);
  return shortfall;
}

std::optional<Shortfall> Pool::allocate(const BytesByKind& wanted) {
  release();
  job_.barrier();
  // The rest is for what MPI, NCCL and graphs allocate as they go.
  constexpr double usable = 0.9;
  const int sharers = placement_.gpu ? placement_.ranks_on_gpu : placement_.ranks_on_host;
  const double free = job_.min(usable * static_cast<double>(device_.free_bytes()) / sharers);
  const auto needed = static_cast<double>(total(wanted));
  const std::string need =
      fmt::format("needs {} of memory for each rank", format_rough_size(needed));
  if (needed > free) {
    const std::string limit = job_.first_of(placement_.gpu ? "" : available_memory().limit);
    return Shortfall{fmt::format("{}, and {} is free{}{}", need, format_rough_size(free),
                                 limit.empty() ? "" : " under ", limit)};
  }

  for (const auto& [kind, bytes] : wanted) {
    const Arena& arena = arenas_[kind] = allocate(kind, bytes);
    // One group may fail where another succeeds.
    if (job_.all(!arena.blocks.empty())) {
      bytes_[kind] = bytes;
      continue;
    }
    if (kind != MemoryKind::peer) {
      return Shortfall{fmt::format("{}, which could not be allocated although {} is free{}", need,
                                   format_rough_size(free),
                                   job_.first_of(note_on_address_space()))};
    }
    const Shortfall shortfall{job_.first_of(arena.problem), true,
                              job_.all(!arena.blocks.empty() || arena.lacked_space)};
    if (!shortfall.less_might_do) peers_->why_no_peer_access = shortfall.reason;
    return shortfall;
  }
  return {};
}

Arena Pool::allocate(MemoryKind kind, std::size_t bytes) {
  if (kind == MemoryKind::peer) {
    return placement_.gpu
               ? allocate_cuda_ipc(peers_->control, device_, stream_, bytes)
               : allocate_shared_window(peers_->control, bytes, placement_.ranks_on_host);
  }
  Memory block = comes_from_library(kind) ? library_.allocate(bytes) : device_.allocate(bytes);
  if (!block) return {};
  return {.blocks = {block.get()}, .release = [block]() mutable { block.reset(); }};
}

std::string Pool::enroll(MemoryKind kind, Communicator& communicator) {
  for (const Enrollment& known : enrollments_) {
    if (known.kind == kind && known.communicator == &communicator) return known.error;
  }
  Enrollment& enrollment = enrollments_.emplace_back(Enrollment{kind, &communicator});
  try {
    job_.enter_sync_point();
    enrollment.undo = communicator.enroll(kind, arenas_.at(kind).blocks.front(), bytes_.at(kind));
  } catch (const Error& error) {
    enrollment.error = error.what();
  }
  return enrollment.error = job_.first_of(enrollment.error);
}

void Pool::release() {
  stream_.wait();
  for (Enrollment& enrollment : enrollments_) std::exchange(enrollment.undo, [] {})();
  // NCCL marks its state for windows as made before it makes it, so a second try may succeed and
  // launch kernels on state that does not exist.
  std::erase_if(enrollments_, [](const Enrollment& known) { return known.error.empty(); });
  for (auto& [kind, arena] : arenas_) arena.release();
  arenas_.clear();
  bytes_.clear();
}

std::byte* Pool::address(const Region& region, std::size_t slot, int rank) const {
  const auto block = region.kind != MemoryKind::peer
                         ? 0
                         : std::ranges::lower_bound(peers_->ranks, rank) - peers_->ranks.begin();
  return arenas_.at(region.kind).blocks[std::size_t(block)] + region.offset + slot * region.stride;
}

}  // namespace ranksweep
