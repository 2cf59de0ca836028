#include <ranksweep/collective.hpp>

#include "core/names.hpp"

namespace ranksweep {
namespace {

enum class Blocks { one, one_for_each_rank };
enum class Ranks { all, root };

struct Side {
  Blocks blocks;
  Ranks ranks;
};

struct Shape {
  Side send;
  Side receive;
  bool reduces;
};

Shape shape_of(Collective collective) {
  constexpr Side one{Blocks::one, Ranks::all};
  constexpr Side many{Blocks::one_for_each_rank, Ranks::all};
  constexpr Side one_at_root{Blocks::one, Ranks::root};
  constexpr Side many_at_root{Blocks::one_for_each_rank, Ranks::root};
  switch (collective) {
    case Collective::all_reduce: return {one, one, true};
    case Collective::all_gather: return {one, many, false};
    case Collective::reduce_scatter: return {many, one, true};
    case Collective::broadcast: return {one_at_root, one, false};
    case Collective::reduce: return {one, one_at_root, true};
    case Collective::alltoall: return {many, many, false};
    case Collective::gather: return {one, many_at_root, false};
    case Collective::scatter: return {many_at_root, one, false};
    case Collective::sendrecv: break;
  }
  return {one, one, false};
}

bool is_split_into_blocks(Collective collective) {
  const Shape shape = shape_of(collective);
  return shape.send.blocks != Blocks::one || shape.receive.blocks != Blocks::one;
}

std::size_t side_count(const CollectiveCall& call, Side side, int rank) {
  if (side.ranks == Ranks::root && rank != call.root) return 0;
  return call.count * (side.blocks == Blocks::one ? 1 : static_cast<std::size_t>(call.world_size));
}

std::size_t in_place_offset(const CollectiveCall& call, Side side, int rank) {
  const bool own_block = side.blocks == Blocks::one && is_split_into_blocks(call.collective);
  return own_block ? static_cast<std::size_t>(rank) * call.count : 0;
}

}  // namespace

std::string_view to_string(Collective collective) { return name_of(collective); }

bool reduces(Collective collective) { return shape_of(collective).reduces; }

bool has_root(Collective collective) {
  const Shape shape = shape_of(collective);
  return shape.send.ranks == Ranks::root || shape.receive.ranks == Ranks::root;
}

double bus_factor(Collective collective, int world_size) {
  const double others = (world_size - 1.0) / world_size;
  if (collective == Collective::all_reduce) return 2 * others;
  return is_split_into_blocks(collective) ? others : 1;
}

CollectiveCall CollectiveCall::of_size(Collective collective, DataType type, std::size_t bytes,
                                       int world_size) {
  std::size_t count = bytes / size_of(type);
  if (is_split_into_blocks(collective)) {
    const std::size_t per_16_bytes = 16 / size_of(type);
    count = count / static_cast<std::size_t>(world_size) / per_16_bytes * per_16_bytes;
  }
  return {collective, type, count, world_size};
}

std::size_t CollectiveCall::bytes() const {
  const int blocks = is_split_into_blocks(collective) ? world_size : 1;
  return count * static_cast<std::size_t>(blocks) * size_of(type);
}

std::size_t CollectiveCall::send_count(int rank) const {
  return side_count(*this, shape_of(collective).send, rank);
}

std::size_t CollectiveCall::receive_count(int rank) const {
  return side_count(*this, shape_of(collective).receive, rank);
}

std::size_t CollectiveCall::in_place_send_offset(int rank) const {
  return in_place_offset(*this, shape_of(collective).send, rank);
}

std::size_t CollectiveCall::in_place_receive_offset(int rank) const {
  return in_place_offset(*this, shape_of(collective).receive, rank);
}

bool CollectiveCall::can_run_in_place() const {
  return collective != Collective::alltoall && collective != Collective::sendrecv;
}

std::vector<BlockSource> CollectiveCall::sources(int rank) const {
  if (receive_count(rank) == 0) return {};
  const Shape shape = shape_of(collective);
  const std::size_t send_offset =
      shape.send.blocks == Blocks::one ? 0 : static_cast<std::size_t>(rank) * count;
  if (shape.reduces) return {{0, send_offset, BlockSource::all_ranks}};
  if (shape.send.ranks == Ranks::root) return {{0, send_offset, root}};
  if (collective == Collective::sendrecv) return {{0, 0, (rank + world_size - 1) % world_size}};

  std::vector<BlockSource> blocks;
  blocks.reserve(static_cast<std::size_t>(world_size));
  for (int sender = 0; sender < world_size; ++sender) {
    blocks.push_back({static_cast<std::size_t>(sender) * count, send_offset, sender});
  }
  return blocks;
}

}  // namespace ranksweep
