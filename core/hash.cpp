#include "core/hash.hpp"

#include <fmt/format.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace ranksweep {

std::string digest(std::string_view content) {
  const XXH128_hash_t hash = XXH3_128bits(content.data(), content.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string digest_of_parts(const std::vector<std::string>& parts) {
  std::string digests;
  for (const std::string& part : parts) digests += digest(part);
  return digest(digests);
}

std::uint64_t short_digest(std::string_view content) {
  return XXH3_64bits(content.data(), content.size());
}

}  // namespace ranksweep
