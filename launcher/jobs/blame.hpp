#pragma once

#include <optional>
#include <string>
#include <vector>

#include "worker/messages/rank_state.hpp"

// From the ranks' published states to the one that is to blame.
namespace ranksweep {

struct RankView {
  /// Absent before the rank has started.
  std::optional<RankState> state;
  /// Its heartbeat has stopped.
  bool is_silent = false;
};

struct Blame {
  /// The rank whose output may say more.
  int rank;
  RankState state;
  std::string message;
  /// False when the ranks' states do not show which of several ended first.
  bool is_certain = true;
};

/// The rank that ended first, since the others' endings may follow from it. Nothing if all are
/// alive or have finished.
std::optional<Blame> blame_fault(const std::vector<RankView>& ranks);

/// The ranks that the others are waiting for. Nothing if none has started.
std::optional<Blame> blame_hang(const std::vector<RankView>& ranks);

}  // namespace ranksweep
