#include "worker/resources/pool.hpp"

#include <fmt/format.h>

#include "core/text.hpp"

namespace ranksweep {

std::optional<Shortfall> Pool::reserve(const Layout& layout) {
  if (placement_.ranks_on_host < control_.size()) {
    why_no_peer_access_ = "peer memory needs all ranks on one host";
  }
  if (layout.peer_bytes > 0 && !why_no_peer_access_.empty()) {
    return Shortfall{why_no_peer_access_, true, false};
  }
  if (layout.private_bytes <= private_bytes_ && layout.peer_bytes <= peer_bytes_) return {};

  // Room for the cases to come: a cold one needs a little over twice the cache.
  const auto roomy = [&](std::size_t needed, std::size_t held) {
    return needed == 0 ? held : std::max({needed, held, 4 * device_.cache_bytes()});
  };
  const auto agreed = [&](std::size_t bytes) {
    return static_cast<std::size_t>(control_.max(static_cast<double>(bytes)));
  };
  const std::size_t roomy_private = agreed(roomy(layout.private_bytes, private_bytes_));
  auto shortfall = allocate(roomy_private, agreed(roomy(layout.peer_bytes, peer_bytes_)));
  if (shortfall && (shortfall->less_might_do || layout.peer_bytes == 0)) {
    shortfall = allocate(layout.private_bytes, layout.peer_bytes);
  }
  return shortfall;
}

std::optional<Shortfall> Pool::allocate(std::size_t private_bytes, std::size_t peer_bytes) {
  release();
  control_.barrier();
  // The rest is for what MPI, NCCL and graphs allocate as they go.
  constexpr double usable = 0.9;
  const int sharers = placement_.gpu ? placement_.ranks_on_gpu : placement_.ranks_on_host;
  const double free = control_.min(usable * static_cast<double>(device_.free_bytes()) / sharers);
  const auto needed = static_cast<double>(private_bytes + peer_bytes);
  const Shortfall too_little{fmt::format("needs {} of memory for each rank, and {} is free",
                                         format_rough_size(needed), format_rough_size(free))};
  if (needed > free) return too_little;

  if (private_bytes > 0) {
    private_ = device_.allocate(private_bytes);
    if (!control_.all(private_ != nullptr)) return too_little;
    private_bytes_ = private_bytes;
  }
  if (peer_bytes > 0) {
    peers_ = placement_.gpu ? allocate_cuda_ipc(control_, device_, peer_bytes)
                            : allocate_shared_window(control_, peer_bytes);
    if (peers_.blocks.empty()) {
      if (!peers_.lacked_space) why_no_peer_access_ = peers_.problem;
      return Shortfall{peers_.problem, true, peers_.lacked_space};
    }
    peer_bytes_ = peer_bytes;
  }
  return {};
}

void Pool::release() {
  device_.wait();
  peers_.release();
  peers_ = {};
  private_.reset();
  private_bytes_ = peer_bytes_ = 0;
}

std::byte* Pool::address(const Region& region, std::size_t slot, int rank) const {
  std::byte* block =
      region.is_peer_visible ? peers_.blocks[static_cast<std::size_t>(rank)] : private_.get();
  return block + region.offset + slot * region.stride;
}

}  // namespace ranksweep
