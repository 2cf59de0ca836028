#include "worker/resources/layout.hpp"

#include <algorithm>
#include <tuple>

namespace ranksweep {
namespace {

/// Caches are not strictly least-recently-used, so a line needs this margin to be gone for sure.
constexpr std::size_t cache_margin = 2;
constexpr std::size_t page_bytes = 4096;

std::size_t divide_rounding_up(std::size_t a, std::size_t b) { return (a + b - 1) / b; }
std::size_t round_up(std::size_t a, std::size_t unit) { return divide_rounding_up(a, unit) * unit; }

}  // namespace

std::size_t total(const BytesByKind& bytes) {
  std::size_t sum = 0;
  for (const auto& [kind, size] : bytes) sum += size;
  return sum;
}

Layout lay_out(const std::vector<VariantNeed>& variants) {
  Layout layout;
  std::map<std::tuple<std::size_t, Role, DataType, std::size_t, MemoryKind>, std::size_t> shared;
  for (const VariantNeed& variant : variants) {
    std::vector<std::size_t>& regions = layout.region_of.emplace_back();
    for (const BufferNeed& need : variant.buffers) {
      std::size_t region = layout.regions.size();
      if (rotates(need.role) && !need.has_own_fill) {
        const std::tuple key(regions.size(), need.role, need.type, need.bytes,
                             comes_from_library(need.kind) ? need.kind : MemoryKind::local);
        region = shared.try_emplace(key, region).first->second;
      }
      if (region == layout.regions.size()) {
        // Two guards make a page, so that buffers of whole pages stay aligned to them.
        const std::size_t guard = need.bytes < page_bytes ? buffer_alignment : page_bytes / 2;
        layout.regions.push_back({.offset = need.shift,
                                  .stride = round_up(need.bytes, buffer_alignment) + 2 * guard,
                                  .guard = guard});
      }
      layout.regions[region].kind = std::max(layout.regions[region].kind, need.kind);
      std::size_t& slots = layout.regions[region].slots;
      slots = std::max(slots, rotates(need.role) ? variant.slots : 1);
      regions.push_back(region);
    }
  }
  for (Region& region : layout.regions) {
    std::size_t& end = layout.bytes[region.kind];
    region.offset += round_up(end + region.guard, 2 * region.guard);
    end = region.offset + region.stride * region.slots;
  }
  return layout;
}

std::size_t Rotation::wanted_slots() const {
  if (fixed_slots) return *fixed_slots;
  if (slot_bytes == 0) return 1;
  // An in-place call consumes its input, so each call of a batch needs a slot.
  if (in_place && batch_is_fixed) return max_batch;
  if (cache == CacheState::cold) {
    return std::min(max_batch, divide_rounding_up(cache_margin * cache_bytes, slot_bytes));
  }
  return in_place ? std::clamp<std::size_t>(cache_bytes / cache_margin / slot_bytes, 1, max_batch)
                  : 1;
}

bool Rotation::outlasts_cache(std::size_t slots) const {
  return slots * slot_bytes >= cache_margin * cache_bytes;
}

}  // namespace ranksweep
