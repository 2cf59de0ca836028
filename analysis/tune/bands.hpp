#pragma once

#include <cstdint>
#include <set>
#include <vector>

namespace ranksweep {

/// A candidate, and the sizes that it is chosen for: the indices from `first` to before `end`.
struct Band {
  std::size_t candidate;
  std::size_t first;
  std::size_t end;
};

/// Values of the axis. Both ends are included.
struct SizeRange {
  std::int64_t from;
  std::int64_t to;
};

/// Covers the sizes at the least cost, where `costs` is by size and candidate, and is infinite for
/// what cannot be chosen. Each size needs some candidate. There are more than `most_bands` only if
/// there must be.
std::vector<Band> cheapest_bands(const std::vector<std::vector<double>>& costs, double cost_of_band,
                                 std::size_t most_bands);

/// Up to seven round numbers strictly between the two, evenly spread on a logarithmic scale.
std::vector<std::int64_t> sizes_between(std::int64_t low, std::int64_t high);

/// The sizes that stand for a range when `skip_if` is asked: a run of neighbours, which shows a
/// required multiple; the last, which shows a limit; and round ones all along it.
std::set<std::int64_t> probe_sizes(SizeRange range);

}  // namespace ranksweep
