#include "launcher/jobs/blame.hpp"

#include <algorithm>
#include <csignal>

#include <fmt/format.h>

#include "collectives/sync_position.hpp"
#include "core/process.hpp"
#include "worker/protocol/vote.hpp"

namespace ranksweep {
namespace {

constexpr std::int64_t few_beats_ns = 500'000'000;

template <typename Test>
std::vector<int> ranks_where(const std::vector<RankView>& ranks, Test test) {
  std::vector<int> found;
  for (std::size_t rank = 0; rank < ranks.size(); ++rank) {
    if (test(ranks[rank])) found.push_back(static_cast<int>(rank));
  }
  return found;
}

std::string names_of(const std::vector<int>& chosen, const std::vector<RankView>& ranks) {
  std::vector<std::string> hosts;
  hosts.reserve(ranks.size());
  for (const RankView& view : ranks)
    hosts.emplace_back(view.state ? view.state->host : view.expected_host.c_str());
  return name_ranks(chosen, hosts);
}

/// The last state that arrived from a rank may be some rows old. It has stopped where the others
/// wait for it.
RankState likely_state(int rank, const std::vector<RankView>& ranks) {
  const RankView& view = ranks[static_cast<std::size_t>(rank)];
  RankState state = view.state.value_or(RankState{});
  if (!view.state || !view.is_unheard) return state;
  std::uint64_t fewest_phases = UINT64_MAX;
  for (const RankView& other : ranks) {
    if (!other.state || other.is_unheard || other.state->phases >= fewest_phases) continue;
    fewest_phases = other.state->phases;
    state.row = other.state->row;
    state.phase = other.state->phase;
  }
  return state;
}

}  // namespace

std::string what_ended(const RankState& state) {
  const std::string_view phase = name_of(state.phase);
  switch (state.ending) {
    case Ending::error: return fmt::format("failed during {}: {}", phase, state.message);
    case Ending::skipped: return fmt::format("skipped it: {}", state.message);
    case Ending::exited:
      return fmt::format("exited with status {} during {}", state.exit_status.value_or(0), phase);
    case Ending::crashed:
      return fmt::format("crashed with {} during {}", describe_signal(state.signal), phase);
    case Ending::terminated:
      return fmt::format("was ended by {} during {}", describe_signal(state.signal), phase);
    default:
      return fmt::format("vanished during {}: {}", phase,
                         state.exit_status   ? "it called _exit, as MPI does after a fatal error"
                         : state.signal == 0 ? "SIGKILL (as when memory runs out), or _exit"
                         : state.signal == SIGKILL ? "SIGKILL, as when memory runs out"
                                                   : describe_signal(state.signal));
  }
}

std::optional<Blame> blame_fault(const std::vector<RankView>& ranks) {
  const std::vector<int> ended = ranks_where(ranks, [](const RankView& view) {
    return view.state && view.state->ending != Ending::finished &&
           (view.state->is_gone || view.state->ending != Ending::none);
  });
  if (ended.empty()) return std::nullopt;
  // A rank that says what befell it goes before one that was last seen a few beats earlier.
  const int first = std::ranges::min(ended, {}, [&](int rank) {
    const RankState& state = *ranks[static_cast<std::size_t>(rank)].state;
    return state.last_seen_ns - (state.ending > Ending::terminated ? few_beats_ns : 0);
  });
  const RankState& state = *ranks[static_cast<std::size_t>(first)].state;
  if (state.ending != Ending::none) {
    return Blame{first, state, names_of({first}, ranks) + " " + what_ended(state)};
  }
  // mpirun may kill the others so soon that the first cannot be told from them.
  std::vector<int> vanished = ranks_where(ranks, [&](const RankView& view) {
    return view.state && view.state->is_gone && view.state->ending == Ending::none &&
           view.state->last_seen_ns < state.last_seen_ns + few_beats_ns;
  });
  // Open MPI 5 ends the ranks that lose their connection to a killed one.
  const auto was_killed = [&](int rank) { return ranks[std::size_t(rank)].state->signal != 0; };
  if (std::ranges::any_of(vanished, was_killed)) std::erase_if(vanished, std::not_fn(was_killed));
  // Those went on until they had to wait for it, perhaps in the next row.
  const int behind = std::ranges::min(
      vanished, {}, [&](int rank) { return ranks[static_cast<std::size_t>(rank)].state->phases; });
  const RankState last = likely_state(behind, ranks);
  const bool is_unheard = ranks[static_cast<std::size_t>(behind)].is_unheard;
  const std::string what =
      is_unheard ? fmt::format("vanished during {}: its heartbeat stopped, and then the job ended",
                               name_of(last.phase))
                 : what_ended(last);
  return Blame{behind, last, names_of(vanished, ranks) + " " + what, !is_unheard};
}

std::optional<Blame> blame_hang(const std::vector<RankView>& ranks) {
  const auto started =
      ranks_where(ranks, [](const RankView& view) { return view.state.has_value(); });
  if (started.empty()) return std::nullopt;
  const auto state_of = [&](int rank) {
    return ranks[static_cast<std::size_t>(rank)].state.value_or(RankState{});
  };
  const auto blame = [&](const std::vector<int>& culprits, std::string_view what) {
    const RankState state = likely_state(culprits.front(), ranks);
    return Blame{
        culprits.front(), state,
        fmt::format("{} {} during {}", names_of(culprits, ranks), what, name_of(state.phase))};
  };

  // These first, since a stopped rank 0 also stops the heartbeats that it relays.
  const auto stopped = ranks_where(ranks, [](const RankView& view) {
    return view.state && view.is_silent && !view.is_unheard &&
           view.state->ending != Ending::finished;
  });
  if (!stopped.empty()) return blame(stopped, "went silent");
  const auto silent = ranks_where(ranks, [](const RankView& view) {
    return !view.state || (view.is_silent && view.state->ending != Ending::finished);
  });
  if (!silent.empty()) return blame(silent, "went silent");

  const auto fewest = state_of(std::ranges::min(started, {}, [&](int rank) {
                        return state_of(rank).sync_points;
                      })).sync_points;
  const auto behind =
      ranks_where(ranks, [&](const RankView& view) { return view.state->sync_points == fewest; });
  const auto absent = ranks_where(ranks, [&](const RankView& view) {
    return view.state->sync_points == fewest && !view.state->is_in_call;
  });
  if (!absent.empty() && absent.size() < ranks.size()) {
    // Unless a rank waits in a benchmark's call, the others have finished this step.
    const bool others_are_in_call =
        !ranks_where(ranks, [](const RankView& view) { return view.state->is_in_call; }).empty();
    return blame(absent, others_are_in_call
                             ? "never entered the call that the others wait in,"
                             : "is stuck in code that the others have left, perhaps in a "
                               "collective that they did not enter,");
  }

  const RankState last =
      state_of(std::ranges::min(behind, {}, [&](int rank) { return state_of(rank).calls; }));
  const auto in_its_group = [&](bool has_left) {
    return ranks_where(ranks, [&](const RankView& view) {
      return view.state->group == last.group &&
             has_left == (view.state->sync_points != fewest || view.state->calls != last.calls);
    });
  };
  if (const auto gone = in_its_group(true);
      last.is_in_call && last.group != SyncPosition::no_group && !gone.empty()) {
    return Blame{
        gone.front(), last,
        fmt::format(
            "{} left a call that {} still waits in, as when a barrier is skipped, during {}",
            names_of(gone, ranks), names_of(in_its_group(false), ranks), name_of(last.phase))};
  }
  return blame(behind, behind.size() == 1 ? "did not return"
                                          : "all entered the same call and none returned,");
}

}  // namespace ranksweep
