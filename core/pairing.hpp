#pragma once

#include <span>

#include "core/results.hpp"

namespace ranksweep {

/// How many times faster `row` is than `reference`. Absent unless their samples pair up.
std::optional<Speedup> paired_speedup(const Row& row, const Row& reference);

/// Works out afresh what the paired samples say of the rows of one case, the reference first.
void compare_variants(std::span<Row> rows);

}  // namespace ranksweep
