#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <ranksweep/buffer.hpp>

namespace ranksweep {

struct Declarations;

/// One set of inputs. Their values follow from it alone, so any rank can work out any of them.
class Inputs {
 public:
  Inputs(std::uint64_t seed, int rank, int world_size, int round, std::size_t slot)
      : seed_(seed), rank_(rank), world_size_(world_size), round_(round), slot_(slot) {}

  /// 0 for the timed calls, then 1, 2, ... for the checks.
  int round() const { return round_; }

  /// The same inputs, with ranks that are numbered and summed within `group`.
  Inputs within(Group group) const;

  /// For `ranksweep::device::Random` in a fill or check kernel.
  std::uint64_t key(Buffer buffer) const;

  // The seeded normal data of an input, as rounded to its type. These throw for an element or a
  // buffer that has none, such as one whose fill makes no use of its `key`.
  double at(Buffer buffer, std::size_t index) const { return at(buffer, index, rank_); }
  double at(Buffer buffer, std::size_t index, int rank) const;
  std::vector<double> values(Buffer buffer) const { return values(buffer, rank_); }
  std::vector<double> values(Buffer buffer, int rank) const;
  double sum_over_ranks(Buffer buffer, std::size_t index) const;
  double mean_over_ranks(Buffer buffer, std::size_t index) const {
    return sum_over_ranks(buffer, index) / world_size_;
  }

 private:
  friend struct Declarations;

  std::uint64_t seeded_key(Buffer buffer, std::size_t end, int rank) const;
  int in_world(int rank) const;

  std::uint64_t seed_;
  int rank_;
  int world_size_;
  int round_;
  std::size_t slot_;
  const Declarations* declarations_ = nullptr;
  /// Null for the world.
  const std::vector<int>* group_ranks_ = nullptr;
  /// Where `key` notes the buffers that it is asked for.
  std::vector<std::size_t>* keyed_ = nullptr;
};

}  // namespace ranksweep
