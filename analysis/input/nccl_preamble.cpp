#include "analysis/input/nccl_preamble.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace ranksweep {

void RankList::add(const RankPlacement& place, std::int64_t group) {
  if (places_.try_emplace(place.rank, place).second) {
    ++group_sizes_[group];
  } else {
    repeats_ = true;
  }
}

std::vector<RankPlacement> RankList::settle(LogTable& table) const {
  if (empty()) return {};
  // With NCCL_TESTS_SPLIT, several communicators run side by side.
  const int size = group_sizes_.begin()->second;
  const auto same_size = [&](const auto& group) { return group.second == size; };
  if (repeats_) {
    table.why_no_world_size = "rank numbers are listed twice, so separate jobs wrote to one log";
    table.damage = "several jobs wrote it at once, and each counts as a launch";
  } else if (is_cut_ || places_.begin()->first != 0 ||
             static_cast<std::size_t>(places_.rbegin()->first) + 1 != places_.size()) {
    table.why_no_world_size = "its list of ranks has gaps";
  } else if (!std::all_of(group_sizes_.begin(), group_sizes_.end(), same_size)) {
    table.why_no_world_size = "its groups of ranks differ in size";
  } else {
    table.world_size = size;
  }
  if (group_sizes_.size() > 1) table.pattern.params.set("groups", group_sizes_.size());

  std::vector<RankPlacement> ranks;
  ranks.reserve(places_.size());
  for (const auto& entry : places_) ranks.push_back(entry.second);
  return ranks;
}

std::string nccl_version_text(std::int64_t code) {
  // The minor version got its second digit with 2.9.
  const std::int64_t major = code < 10'000 ? 1000 : 10'000;
  return fmt::format("{}.{}.{}", code / major, code % major / 100, code % 100);
}

}  // namespace ranksweep
