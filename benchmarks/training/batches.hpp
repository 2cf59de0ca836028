#pragma once

#include <cstdint>
#include <vector>

#include <ranksweep/ranksweep.hpp>

namespace builtin {

/// Throws if the case's `data` names a file that cannot be read or holds no whole sequence.
void require_usable_data(const ranksweep::Case& what);

/// `count` sequences of ctx + 1 bytes for this rank: from seeded places in the file `data`, or
/// without one, seeded bytes.
std::vector<std::uint8_t> draw_sequences(const ranksweep::Setup& setup, std::size_t count);

}  // namespace builtin
