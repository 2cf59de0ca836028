#pragma once

#include <optional>
#include <string>
#include <vector>

#include "worker/messages/rank_state.hpp"

// From the ranks' published states to the one that is to blame.
namespace ranksweep {

/// A rank that floods its output must not flood the result file.
constexpr std::size_t quoted_bytes = 4000;

struct RankView {
  /// Absent before the rank has started.
  std::optional<RankState> state;
  /// Its heartbeat has stopped.
  bool is_silent = false;
  /// Nothing comes from its watchdog either, so its state may be out of date.
  bool is_unheard = false;
  /// Where it was meant to start.
  std::string expected_host = {};
};

struct Blame {
  /// The rank whose output may say more.
  int rank;
  RankState state;
  std::string message;
  /// False when the ranks' states do not show which of several ended first.
  bool is_certain = true;
};

/// "crashed with SIGSEGV (Segmentation fault) during timing"
std::string what_ended(const RankState& state);

/// The rank that ended first, since the others' endings may follow from it. Nothing if all are
/// alive or have finished.
std::optional<Blame> blame_fault(const std::vector<RankView>& ranks);

/// The ranks that the others are waiting for. Nothing if none has started.
std::optional<Blame> blame_hang(const std::vector<RankView>& ranks);

}  // namespace ranksweep
