#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include <ranksweep/data_type.hpp>

namespace ranksweep {

enum class Collective {
  all_reduce,
  all_gather,
  reduce_scatter,
  broadcast,
  reduce,
  alltoall,
  gather,
  scatter,
  sendrecv
};

std::string_view to_string(Collective collective);
bool reduces(Collective collective);
bool has_root(Collective collective);

/// Bus bandwidth over algorithm bandwidth, as nccl-tests defines it.
double bus_factor(Collective collective, int world_size);

/// Where one block of a rank's result comes from.
struct BlockSource {
  std::size_t receive_offset;
  std::size_t send_offset;
  /// The rank that sent it, or `all_ranks` for a reduction.
  int rank;

  static constexpr int all_ranks = -1;
};

/// One call of a collective. Counts and offsets are in elements.
struct CollectiveCall {
  Collective collective;
  DataType type;
  /// Elements in a block: the count argument of NCCL and MPI.
  std::size_t count;
  int world_size;
  Op op = Op::sum;
  int root = 0;

  /// The call that nccl-tests makes when asked for `bytes`.
  static CollectiveCall of_size(Collective collective, DataType type, std::size_t bytes,
                                int world_size);

  /// The size that nccl-tests prints, and that bandwidths are based on.
  std::size_t bytes() const;
  /// 0 on a rank that sends nothing.
  std::size_t send_count(int rank) const;
  /// 0 on a rank that receives nothing.
  std::size_t receive_count(int rank) const;
  /// In place, both sides lie in one buffer of `bytes()`, at these offsets.
  std::size_t in_place_send_offset(int rank) const;
  std::size_t in_place_receive_offset(int rank) const;
  bool can_run_in_place() const;
  /// What the result on `rank` must hold: one entry for each block of `count` elements.
  std::vector<BlockSource> sources(int rank) const;
};

}  // namespace ranksweep
