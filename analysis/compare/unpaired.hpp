#pragma once

#include <vector>

#include "core/axes.hpp"
#include "core/results.hpp"

namespace ranksweep {

/// Gives each row its `unpaired_speedup` over the first that differs from it only in `axes`, whose
/// values each had launches of their own.
void compare_across_launches(std::vector<Row>& rows, const std::vector<SweptAxis>& axes);

}  // namespace ranksweep
