#include "worker/protocol/matching.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "core/json.hpp"
#include "core/text.hpp"
#include "worker/resources/rank.hpp"

namespace ranksweep {

RANKSWEEP_MESSAGE_FIELDS(SyncPoint, group, what, sender, receiver)
RANKSWEEP_MESSAGE_FIELDS(Schedule, host, groups, steps)

namespace {

class Rehearsal {
 public:
  explicit Rehearsal(const std::vector<Schedule>& by_rank) : by_rank_(by_rank) {
    for (const Schedule& schedule : by_rank) hosts_.push_back(schedule.host);
  }

  std::string run() {
    if (std::string error = find_overlap(); !error.empty()) return error;
    for (int rank = 0; rank < std::ssize(by_rank_); ++rank) advance(rank);
    for (bool has_moved = true; std::exchange(has_moved, false);) {
      for (int rank = 0; rank < std::ssize(by_rank_); ++rank) has_moved |= meet_all_led_by(rank);
    }
    return find_deadlock();
  }

 private:
  /// A group's collectives, or the transfers from one of its ranks to another.
  using Channel = std::tuple<std::size_t, int, int>;
  struct Position {
    std::size_t next_step = 0;
    /// Of one channel, the earliest comes first.
    std::multimap<Channel, const SyncPoint*> open;
  };

  static Channel channel_of(const SyncPoint& point) {
    return {point.group, point.sender, point.receiver};
  }
  const Schedule& schedule(int rank) const { return by_rank_[std::size_t(rank)]; }
  std::string name(int rank) const { return name_ranks({rank}, hosts_); }

  const std::vector<int>& parties(int rank, const SyncPoint& point) {
    if (point.is_transfer()) return pair_ = {point.sender, point.receiver};
    const std::string& group = schedule(rank).groups[point.group];
    const auto [known, is_new] = members_.try_emplace(group);
    if (is_new) known->second = parse_ranges(group);
    return known->second;
  }

  std::string find_overlap() {
    for (int rank = 0; rank < std::ssize(by_rank_); ++rank) {
      for (std::size_t split = 1; split < schedule(rank).groups.size(); ++split) {
        const std::string& group = schedule(rank).groups[split];
        const std::vector<int>& members = parties(rank, {split});
        // The first rank asks all the others, and each of those asks it.
        for (const int other :
             std::span(members).first(members.front() == rank ? members.size() : 1)) {
          if (schedule(other).groups[split] == group) continue;
          return fmt::format(
              "the groups do not partition the ranks: {} is in [{}], but {} is in [{}]", name(rank),
              group, name(other), schedule(other).groups[split]);
        }
      }
    }
    return "";
  }

  void advance(int rank) {
    Position& position = positions_[rank];
    if (!position.open.empty() || position.next_step == schedule(rank).steps.size()) return;
    for (const SyncPoint& point : schedule(rank).steps[position.next_step++]) {
      position.open.emplace(channel_of(point), &point);
    }
  }

  /// Null unless `rank` waits on that channel.
  const SyncPoint* open_on(int rank, const SyncPoint& point) {
    const auto& open = positions_[rank].open;
    const auto first = open.lower_bound(channel_of(point));
    return first != open.end() && first->first == channel_of(point) ? first->second : nullptr;
  }

  bool agrees(int rank, const SyncPoint& point) {
    const SyncPoint* open = open_on(rank, point);
    return open != nullptr && open->what == point.what;
  }

  bool meet_all_led_by(int leader) {
    std::vector<const SyncPoint*> candidates;
    for (const auto& [channel, point] : positions_[leader].open) candidates.push_back(point);
    bool has_met = false;
    for (const SyncPoint* point : candidates) {
      const std::vector<int>& ranks = parties(leader, *point);
      const auto is_ready = [&](int rank) { return agrees(rank, *point); };
      if (ranks.front() != leader || !std::ranges::all_of(ranks, is_ready)) continue;
      for (const int rank : ranks) {
        auto& open = positions_[rank].open;
        open.erase(open.lower_bound(channel_of(*point)));
        advance(rank);
      }
      has_met = true;
    }
    return has_met;
  }

  std::string describe(int rank, const SyncPoint& point) const {
    if (point.sender == rank) return fmt::format("sends {} to rank {}", point.what, point.receiver);
    if (point.is_transfer())
      return fmt::format("expects {} from rank {}", point.what, point.sender);
    return fmt::format("waits at [{}]{}", point.what,
                       point.group > 0 ? " among ranks " + schedule(rank).groups[point.group] : "");
  }

  std::string find_deadlock() {
    // Two ranks that differ over one thing say more than those who wait for them.
    std::map<int, std::string> by_telling;
    for (const auto& [rank, position] : positions_) {
      if (position.open.empty()) continue;
      const SyncPoint& point = *position.open.begin()->second;
      const int other = *std::ranges::find_if_not(parties(rank, point),
                                                  [&](int party) { return agrees(party, point); });
      const SyncPoint* same = open_on(other, point);
      const SyncPoint& theirs = same != nullptr ? *same : *positions_[other].open.begin()->second;
      const int telling = same != nullptr ? 0 : point.is_transfer() || point.group > 0 ? 1 : 2;
      if (by_telling.contains(telling)) continue;
      by_telling[telling] =
          fmt::format("the ranks disagree on what a call is: {} {}, but {} {}", name(rank),
                      describe(rank, point), name(other), describe(other, theirs));
    }
    return by_telling.empty() ? "" : by_telling.begin()->second;
  }

  const std::vector<Schedule>& by_rank_;
  std::vector<std::string> hosts_;
  std::map<int, Position> positions_;
  std::map<std::string, std::vector<int>> members_;
  std::vector<int> pair_;
};

Schedule schedule_of(Rank& rank, const RecordedVariant& variant) {
  Schedule schedule{rank.placement().record.host};
  std::vector<std::vector<int>> members;
  for (const DeclaredGroup& group : variant.declarations.groups) {
    std::ranges::transform(group.ranks, std::back_inserter(members.emplace_back()),
                           [&](int member) { return rank.world().ranks[std::size_t(member)]; });
    schedule.groups.push_back(format_ranges(members.back()));
  }
  for (const auto* operations : variant.sequences()) {
    for (const Operation& operation : *operations) {
      if (operation.sync_points.empty()) continue;
      for (SyncPoint& point : schedule.steps.emplace_back(operation.sync_points)) {
        if (!point.is_transfer()) continue;
        point.sender = members[point.group][std::size_t(point.sender)];
        point.receiver = members[point.group][std::size_t(point.receiver)];
      }
    }
    schedule.steps.push_back({{0, "the end of the step"}});
  }
  return schedule;
}

}  // namespace

std::string find_mismatch(const std::vector<Schedule>& by_rank) { return Rehearsal(by_rank).run(); }

Ballot vote_on_schedules(Rank& rank, const RecordedVariant& variant) {
  const Control& job = rank.control();
  const Schedule local = schedule_of(rank, variant);
  // Where all ranks do the same, their signatures have settled it.
  const auto has_transfer = [](const auto& step) { return step.front().is_transfer(); };
  if (job.all(local.groups.size() == 1 && std::ranges::none_of(local.steps, has_transfer)))
    return {};

  std::vector<Schedule> by_rank;
  for (const std::string& text : job.gather(dump(local))) by_rank.push_back(Json::parse(text));
  const std::string mismatch = job.broadcast(find_mismatch(by_rank));
  return {mismatch.empty() ? Status::ok : Status::failed, mismatch};
}

}  // namespace ranksweep
