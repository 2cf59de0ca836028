#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <ranksweep/axis.hpp>

namespace ranksweep {

/// Limits that only a mistake reaches; they keep it from filling the memory.
constexpr int max_world_size = 16384;
constexpr std::size_t max_rows = 1'000'000;

/// Reads "V1,V2" for `axis`. "all" stands for its allowed values, and "4K..64K" for the doublings
/// from the one up to the other. Repeats are dropped.
Values parse_axis_values(const Axis& axis, std::string_view list);

/// Reads the arguments of --num-gpu: lists and ranges. Sorted, without repeats.
std::vector<int> parse_world_sizes(const std::vector<std::string>& lists);

struct SweptAxis {
  std::string name;
  Values values;
};

/// Every combination. Numbers change before text does, and earlier axes before later ones, so
/// that the cases of one table follow each other.
std::vector<Params> combinations(const std::vector<SweptAxis>& axes);

}  // namespace ranksweep
