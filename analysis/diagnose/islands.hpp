#pragma once

#include <map>
#include <vector>

namespace ranksweep {

/// Whether each pair of hosts that was measured is bad. The lower host comes first.
using PairVerdicts = std::map<std::pair<std::size_t, std::size_t>, bool>;

/// Groups of two hosts or more that are well among themselves and bad with each other, the largest
/// first. Empty unless that is a simpler account than so many bad links.
std::vector<std::vector<std::size_t>> find_islands(const PairVerdicts& pairs,
                                                   std::size_t host_count);

}  // namespace ranksweep
