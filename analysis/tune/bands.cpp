#include "analysis/tune/bands.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace ranksweep {
namespace {

struct Cover {
  double cost = HUGE_VAL;
  std::vector<Band> bands = {};
};

/// Both are by the number of sizes that they cover.
std::vector<Cover> with_one_more_band(const std::vector<Cover>& covers,
                                      const std::vector<std::vector<double>>& costs,
                                      double cost_of_band) {
  std::vector<Cover> longer(covers.size());
  for (std::size_t first = 0; first < costs.size(); ++first) {
    for (std::size_t candidate = 0; candidate < costs[first].size(); ++candidate) {
      double cost = covers[first].cost + cost_of_band;
      for (std::size_t end = first + 1; end <= costs.size() && std::isfinite(cost); ++end) {
        cost += costs[end - 1][candidate];
        if (cost >= longer[end].cost) continue;
        longer[end] = {cost, covers[first].bands};
        longer[end].bands.push_back({candidate, first, end});
      }
    }
  }
  return longer;
}

}  // namespace

std::vector<Band> cheapest_bands(const std::vector<std::vector<double>>& costs, double cost_of_band,
                                 std::size_t most_bands) {
  std::vector<Cover> covers(costs.size() + 1);
  covers.front().cost = 0;
  Cover best;
  for (std::size_t bands = 1; bands <= costs.size() && (bands <= most_bands || best.bands.empty());
       ++bands) {
    covers = with_one_more_band(covers, costs, cost_of_band);
    if (covers.back().cost < best.cost) best = covers.back();
  }
  return best.bands;
}

std::vector<std::int64_t> sizes_between(std::int64_t low, std::int64_t high) {
  constexpr int parts = 8;
  const double start = std::max(1.0, static_cast<double>(low));
  std::set<std::int64_t> sizes;
  for (int part = 1; part < parts; ++part) {
    const double ratio = std::max(1.0, static_cast<double>(high) / start);
    const double exact = start * std::pow(ratio, double(part) / parts);
    const double room = std::min(exact, static_cast<double>(high - low));
    const auto step = std::int64_t(std::bit_floor(std::uint64_t(std::max(1.0, room / parts))));
    const std::int64_t size = std::llround(exact / static_cast<double>(step)) * step;
    if (size > low && size < high) sizes.insert(size);
  }
  return {sizes.begin(), sizes.end()};
}

std::set<std::int64_t> probe_sizes(SizeRange range) {
  constexpr std::int64_t count = 128;
  const auto step = std::int64_t(std::bit_ceil(std::uint64_t((range.to - range.from) / count)));
  std::set<std::int64_t> sizes{range.to};
  for (std::int64_t i = 0; i < count && i <= range.to - range.from; ++i)
    sizes.insert(range.from + i);
  for (std::int64_t size = range.to / step * step; size >= range.from; size -= step) {
    if (size <= range.to) sizes.insert(size);
  }
  return sizes;
}

}  // namespace ranksweep
