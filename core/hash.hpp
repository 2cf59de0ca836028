#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ranksweep {

/// 32 hex digits (XXH3-128).
std::string digest(std::string_view content);
/// Where one part ends and the next begins counts too.
std::string digest_of_parts(const std::vector<std::string>& parts);
std::uint64_t short_digest(std::string_view content);

}  // namespace ranksweep
