#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include <ranksweep/setup.hpp>

#include "kernels/moe.h"

namespace builtin {

/// Which experts the tokens of all ranks go to. A token becomes a row on the rank of each of its
/// experts. A rank's rows are in the order of their source, then their expert, then their token.
class Routing {
 public:
  /// Draws it from the seed and the case's "tokens", "experts", "top_k" and "imbalance".
  explicit Routing(const ranksweep::Setup& setup);

  /// The rows that one token becomes.
  std::span<const RowAt> places(int source, int token) const {
    return places(source).subspan(std::size_t(token) * top_k_, top_k_);
  }
  /// Those of each of a rank's tokens.
  std::span<const RowAt> places(int source) const {
    return std::span(places_).subspan(std::size_t(source) * tokens_ * top_k_, tokens_ * top_k_);
  }

  /// Where the rows from `source` start on `rank`. They end where those of the next source start.
  std::size_t first_row(int rank, int source) const {
    return first_rows_[std::size_t(source) * std::size_t(ranks_) + std::size_t(rank)];
  }
  std::size_t rows_from(int rank, int source) const {
    return first_row(rank, source + 1) - first_row(rank, source);
  }
  std::size_t rows(int rank) const { return first_row(rank, ranks_); }

  enum class Copies { for_each_expert, for_each_rank };
  /// The most copies of tokens that any rank sends to the others, or gets from them.
  std::size_t most_crossing(Copies copies) const;

 private:
  int ranks_;
  std::size_t tokens_;
  std::size_t top_k_;
  std::vector<RowAt> places_;
  std::vector<std::size_t> first_rows_;
};

}  // namespace builtin
