#pragma once

#include <string>
#include <vector>

#include "analysis/report/groups.hpp"
#include "core/results.hpp"

namespace ranksweep {

/// A row, and the number of its case.
using HeatColumn = std::pair<const Row*, std::size_t>;

/// A <figure> of how much slower than the fastest rank each rank is, with a block for each series.
/// Nothing when no row has the figures of several ranks.
std::string draw_heat_map(const Groups<std::vector<HeatColumn>>& series,
                          const std::vector<std::string>& case_names);

}  // namespace ranksweep
