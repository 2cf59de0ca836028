// Splits of the world.
#include <ranksweep/group.hpp>

#include <algorithm>
#include <set>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "worker/api/declarations.hpp"

namespace ranksweep {

int Group::rank() const { return declared_->rank; }
int Group::size() const { return declared_->size(); }
const std::vector<int>& Group::ranks() const { return declared_->ranks; }
int Group::index() const { return declared_->index; }
int Group::count() const { return declared_->count; }

Group Declarations::declare_group(const std::vector<int>& colors) {
  const int color = colors.at(static_cast<std::size_t>(rank));
  const std::set distinct(colors.begin(), colors.end());
  DeclaredGroup& group = groups.emplace_back(DeclaredGroup{
      .split = groups.size(),
      .index = static_cast<int>(std::distance(distinct.begin(), distinct.find(color))),
      .count = static_cast<int>(distinct.size())});
  for (int other = 0; other < world_size; ++other) {
    if (other == rank) group.rank = static_cast<int>(group.ranks.size());
    if (colors[static_cast<std::size_t>(other)] == color) group.ranks.push_back(other);
  }
  return Group(group);
}

std::size_t Declarations::index_of(Group group) const {
  const std::size_t split = group.declared_->split;
  if (split < groups.size() && &groups[split] == group.declared_) return split;
  throw Error("a group belongs to the set-up that declared it, and this one is another's");
}

Group Setup::split(const std::function<int(const Place&)>& color) {
  std::vector<int> colors;
  std::ranges::transform(declarations_.places, std::back_inserter(colors), color);
  return declarations_.declare_group(colors);
}

Group Setup::split(const std::vector<std::vector<int>>& groups) {
  std::vector<int> colors(static_cast<std::size_t>(world_size()), -1);
  for (int index = 0; const std::vector<int>& ranks : groups) {
    if (ranks.empty() || !std::ranges::is_sorted(ranks)) {
      throw Error("group {} must list one rank or more, in rising order", index);
    }
    for (const int member : ranks) {
      if (member < 0 || member >= world_size()) {
        throw Error("group {} has rank {}, in a world of {}", index, member, world_size());
      }
      if (const int earlier = std::exchange(colors[std::size_t(member)], index); earlier >= 0) {
        throw Error("rank {} is in group {} and again in group {}", member, earlier, index);
      }
    }
    ++index;
  }
  std::vector<int> left_out;
  for (int other = 0; other < world_size(); ++other) {
    if (colors[static_cast<std::size_t>(other)] < 0) left_out.push_back(other);
  }
  if (left_out.empty()) return declarations_.declare_group(colors);
  throw Error("the groups leave out rank{} {}", left_out.size() > 1 ? "s" : "",
              format_ranges(left_out));
}

Group Setup::split_by_host() { return split(&Place::host_index); }
Group Setup::split_by_rail() { return split(&Place::local_rank); }

}  // namespace ranksweep
