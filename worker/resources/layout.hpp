#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "worker/api/declarations.hpp"
#include "worker/messages/job_spec.hpp"

// Where buffers lie in the pool. It follows from what all ranks agreed on, so it is the same on
// each, and a peer's buffer is at the offset of one's own.
namespace ranksweep {

constexpr std::size_t buffer_alignment = 256;

/// The kinds that are not needed are absent.
using BytesByKind = std::map<MemoryKind, std::size_t>;
std::size_t total(const BytesByKind& bytes);

struct BufferNeed {
  Role role;
  DataType type;
  /// The largest over the ranks.
  std::size_t bytes;
  MemoryKind kind = MemoryKind::local;
  bool has_own_fill = false;
  /// Bytes by which it is to lie off its alignment.
  std::size_t shift = 0;
};

struct VariantNeed {
  std::vector<BufferNeed> buffers;
  /// How many copies of each rotating buffer.
  std::size_t slots = 1;
};

/// The copies of one buffer, each between two guards.
struct Region {
  MemoryKind kind = MemoryKind::local;
  std::size_t offset = 0;
  std::size_t stride = 0;
  /// The bytes of one guard.
  std::size_t guard = 0;
  std::size_t slots = 0;
  /// How many of them have been filled or touched.
  std::size_t ready_slots = 0;
};

struct Layout {
  std::vector<Region> regions;
  /// Indices into `regions`, by variant and buffer.
  std::vector<std::vector<std::size_t>> region_of;
  BytesByKind bytes;
};

/// Variants share the rotating buffers that they declare alike, in peer memory if one needs it,
/// but not between kinds that the library treats differently. That saves memory, and gives variants
/// the same physical pages, whose luck with the caches would otherwise bias their ratio.
Layout lay_out(const std::vector<VariantNeed>& variants);

/// What decides how many copies of its buffers a variant wants.
struct Rotation {
  CacheState cache;
  std::size_t cache_bytes;
  /// What one call touches in rotating buffers.
  std::size_t slot_bytes;
  bool in_place;
  std::size_t max_batch;
  bool batch_is_fixed;
  /// Overrides the number of copies, even if calls then consume the results of earlier ones.
  std::optional<std::size_t> fixed_slots = {};

  std::size_t wanted_slots() const;
  /// Whether going through this many slots pushes the first one out of the cache.
  bool outlasts_cache(std::size_t slots) const;
};

}  // namespace ranksweep
