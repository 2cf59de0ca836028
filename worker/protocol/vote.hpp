#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/results.hpp"

namespace ranksweep {

class Rank;

struct Ballot {
  Status status = Status::ok;
  /// The reason; or, with `ok`, a text that must be the same on all ranks.
  std::string text = {};
  std::string host = {};
};

/// Runs code that cannot communicate, and turns a skip or a throw into a ballot.
Ballot attempt(const std::function<Ballot()>& local_work);

/// Of several outcomes in a row, keeps the first that is not ok.
inline void keep_first(Ballot& first, Ballot next) {
  if (first.status == Status::ok) first = std::move(next);
}

/// Failure beats wrong beats skip beats ok, and ranks that are ok but differ are a failure.
Ballot tally(const std::vector<Ballot>& by_rank);

/// Collective. Gathers the ballots, and returns their `tally` on all ranks.
Ballot vote(Rank& rank, const Ballot& local);

/// "rank 3 on gpu07", "ranks 0-2 on a and rank 4 on b". `hosts` is by rank.
std::string name_ranks(const std::vector<int>& ranks, const std::vector<std::string>& hosts);

}  // namespace ranksweep
