#include "worker/api/declarations.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <ranksweep/group.hpp>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace ranksweep {

Buffer Declarations::declare(Role role, DataType type, const Shape& shape) {
  // In floating point, so that an absurd shape cannot wrap round to a small one.
  double count = 1;
  for (const std::size_t dimension : shape.dimensions) count *= static_cast<double>(dimension);
  if (count > 0x1p50) throw Skip{fmt::format("needs a buffer of {:g} elements", count)};
  const Buffer whole(buffers.size(), type, static_cast<std::size_t>(count));
  buffers.push_back({whole, role, shape});
  return whole;
}

Inputs Declarations::inputs(int round, std::size_t slot) const {
  Inputs inputs(input_seed, rank, world_size, round, slot);
  inputs.declarations_ = this;
  return inputs;
}

Inputs Declarations::rehearsal_inputs(int round, std::vector<std::size_t>* keyed) const {
  Inputs inputs(input_seed, rank, world_size, round, 0);
  inputs.keyed_ = keyed;
  return inputs;
}

bool Declarations::is_checked(Buffer buffer) const {
  const auto is_it = [&](const std::optional<Buffer>& other) {
    return other && other->index() == buffer.index();
  };
  return std::ranges::any_of(expectations, is_it, &Expectation::buffer) ||
         std::ranges::any_of(kernel_checks, is_it, &KernelCheck::subject) ||
         std::ranges::any_of(identical, is_it, &IdenticalBuffer::buffer);
}

std::string Declarations::describe(Buffer buffer) const {
  const DeclaredBuffer& declared = buffers.at(buffer.index());
  const auto number = std::count_if(buffers.data(), &declared, [&](const DeclaredBuffer& earlier) {
    const auto is_its = [&](const KernelCheck& check) {
      return check.mismatches.index() == earlier.whole.index();
    };
    return earlier.role == declared.role && std::ranges::none_of(kernel_checks, is_its);
  });
  return fmt::format("{} {} ({}[{}])", name_of(declared.role), number, to_string(buffer.type()),
                     fmt::join(declared.shape.dimensions, ", "));
}

std::string Declarations::describe_index(Buffer buffer, std::size_t index) const {
  return index_in_shape(index + buffer.offset(), buffers.at(buffer.index()).shape.dimensions);
}

std::string index_in_shape(std::size_t index, std::vector<std::size_t> shape) {
  if (shape.size() < 2) return std::to_string(index);
  for (auto dimension = shape.rbegin(); dimension != shape.rend(); ++dimension) {
    index /= std::exchange(*dimension, index % *dimension);
  }
  return fmt::format("[{}]", fmt::join(shape, ", "));
}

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
