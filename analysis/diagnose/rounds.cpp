#include "analysis/diagnose/rounds.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

namespace ranksweep {
namespace {

/// With more suspects than this, one after another would take too long.
constexpr std::size_t most_in_turn = 8;

HostNameList pair_of(const std::string& a, const std::string& b) {
  return {std::min(a, b), std::max(a, b)};
}

class Investigation {
 public:
  Investigation(std::vector<std::string> hosts, const HealthCriteria& criteria,
                const RoundRunner& run)
      : hosts_(std::move(hosts)), criteria_(criteria), run_(run) {}

  void carry_out(bool wants_all_pairs) {
    Round alone{"each host alone"};
    for (const std::string& host : hosts_) alone.groups.push_back({host});
    hold(alone);
    try_suspects_again();
    for (const Finding& finding : so_far().findings) {
      if (finding.kind == Cause::host && finding.state > Health::slow)
        std::erase(hosts_, finding.hosts.front());
    }

    hold({"pairs", pair_up(hosts_, Reach::neighbour)});
    hold({"suspects with good hosts, and other pairs", pair_again(true)});
    // A host needs two good partners to be told from a link.
    for (int more = 0; more < 2; ++more) hold({"suspects with good hosts", pair_again(false)});
    try_suspects_again();
    // Any two pairs of three hosts share a host, and so cannot vouch for each other.
    if (wants_all_pairs || hosts_.size() == 3 || answers_disagree()) try_all_pairs();
    try_together();
    if (!answers_disagree()) return;
    try_all_pairs();
    try_together();
  }

 private:
  bool hold(const Round& round) {
    if (round.groups.empty()) return false;
    for (Observation& seen : run_(round)) seen_.emplace_back(std::move(seen)).is_live = true;
    for (const HostNameList& group : round.groups) {
      if (!round.is_together) ++tries_[group];
    }
    diagnosis_.reset();
    return true;
  }

  const ClusterDiagnosis& so_far() {
    if (!diagnosis_) diagnosis_ = diagnose_cluster(seen_, criteria_);
    return *diagnosis_;
  }

  /// Takes the first of `free` from `start` on that `host` has not met.
  std::optional<HostNameList> take_partner(const std::string& host, std::vector<std::string>& free,
                                           std::size_t start) const {
    for (std::size_t step = 0; step < free.size(); ++step) {
      const auto partner = free.begin() + std::ptrdiff_t((start + step) % free.size());
      HostNameList pair = pair_of(host, *partner);
      if (tries_.contains(pair)) continue;
      free.erase(partner);
      return pair;
    }
    return std::nullopt;
  }

  /// `far` is half the list apart, and so likely in another rack.
  enum class Reach { neighbour, far };

  std::vector<HostNameList> pair_up(std::vector<std::string> free, Reach reach) const {
    std::vector<HostNameList> pairs;
    while (!free.empty()) {
      const std::string host = free.front();
      free.erase(free.begin());
      if (auto pair = take_partner(host, free, reach == Reach::neighbour ? 0 : free.size() / 2))
        pairs.push_back(std::move(*pair));
    }
    return pairs;
  }

  std::vector<HostNameList> pair_again(bool with_all_hosts) {
    const ClusterDiagnosis& known = so_far();
    std::set<std::string> sound;
    for (const PairHealth& pair : known.pairs) {
      if (pair.health == Health::ok)
        sound.insert({known.hosts[pair.first], known.hosts[pair.second]});
    }
    std::set<std::string> blamed;
    for (const Finding& finding : known.findings) {
      if (finding.kind <= Cause::device) blamed.insert(finding.hosts.begin(), finding.hosts.end());
    }
    std::vector<std::string> good;
    std::ranges::copy_if(hosts_, std::back_inserter(good),
                         [&](const std::string& host) { return sound.contains(host); });
    std::vector<std::string> rest;
    std::vector<HostNameList> pairs;
    for (const std::string& host : hosts_) {
      if (sound.contains(host) || (!with_all_hosts && blamed.contains(host))) continue;
      std::optional<HostNameList> pair = take_partner(host, good, good.size() / 2);
      pair ? pairs.push_back(std::move(*pair)) : rest.push_back(host);
    }
    if (with_all_hosts) std::ranges::copy(good, std::back_inserter(rest));
    std::ranges::copy(pair_up(std::move(rest), Reach::far), std::back_inserter(pairs));
    return pairs;
  }

  /// A fault must repeat before a host is left out for it.
  void try_suspects_again() {
    for (;;) {
      std::set<HostNameList> due;
      for (const Finding& finding : so_far().findings) {
        for (const HostNameList& group : finding.evidence_hosts) {
          const int most_tries = group.size() == 1 && finding.state == Health::slow ? 3 : 2;
          if (finding.kind != Cause::islands && finding.kind != Cause::cluster &&
              tries_.contains(group) && tries_.at(group) < most_tries)
            due.insert(group);
        }
      }
      for (const HostNameList& group : so_far().inconclusive) {
        if (tries_.contains(group) && tries_.at(group) < 3) due.insert(group);
      }
      Round round{.title = "suspects again", .is_in_turn = due.size() <= most_in_turn};
      std::set<std::string> busy;
      for (const HostNameList& group : due) {
        if (!round.is_in_turn && (busy.contains(group.front()) || busy.contains(group.back())))
          continue;
        busy.insert(group.begin(), group.end());
        round.groups.push_back(group);
      }
      if (!hold(round)) return;
    }
  }

  bool answers_disagree() {
    std::size_t blamed_in_pairs = 0;
    for (const Finding& finding : so_far().findings) {
      if (finding.state == Health::unstable || finding.kind == Cause::cluster) continue;
      const bool is_between_hosts = std::ranges::any_of(
          finding.evidence_hosts, [](const auto& group) { return group.size() > 1; });
      if (is_between_hosts && finding.kind > Cause::device) return true;
      blamed_in_pairs += is_between_hosts && finding.kind == Cause::host ? 1 : 0;
    }
    // So many may be an island that has met only the other one.
    return blamed_in_pairs > std::max<std::size_t>(1, hosts_.size() / 8);
  }

  /// A round-robin: one seat is fixed, and the others turn.
  void try_all_pairs() {
    if (std::exchange(has_tried_all_pairs_, true)) return;
    std::vector<std::string> seats = hosts_;
    if (seats.size() % 2 == 1) seats.emplace_back();
    for (std::size_t turn = 1; turn < seats.size(); ++turn) {
      Round round{fmt::format("all pairs, {} of {}", turn, seats.size() - 1)};
      for (std::size_t seat = 0; seat < seats.size() / 2; ++seat) {
        HostNameList pair = pair_of(seats[seat], seats[seats.size() - 1 - seat]);
        if (!pair.front().empty() && !tries_.contains(pair))
          round.groups.push_back(std::move(pair));
      }
      hold(round);
      std::rotate(seats.begin() + 1, seats.end() - 1, seats.end());
    }
    try_suspects_again();
  }

  void try_together() {
    const ClusterDiagnosis& known = so_far();
    std::set<std::string> left(hosts_.begin(), hosts_.end());
    for (const std::string& host : known.exclude) left.erase(host);
    for (const Finding& finding : known.findings) {
      if (finding.state == Health::slow || finding.kind != Cause::islands) continue;
      for (const HostNameList& island : std::span(finding.groups).subspan(1)) {
        for (const std::string& host : island) left.erase(host);
      }
    }
    HostNameList survivors(left.begin(), left.end());
    if (survivors.size() < 2 || survivors == std::exchange(together_, survivors)) return;
    hold({.title = "all good hosts together",
          .groups = {std::move(survivors)},
          .is_together = true});
  }

  /// Those that can run at all.
  std::vector<std::string> hosts_;
  const HealthCriteria& criteria_;
  const RoundRunner& run_;
  std::vector<Observation> seen_;
  std::optional<ClusterDiagnosis> diagnosis_;
  std::map<HostNameList, int> tries_;
  HostNameList together_;
  bool has_tried_all_pairs_ = false;
};

}  // namespace

void investigate(const std::vector<std::string>& hosts, const HealthCriteria& criteria,
                 bool wants_all_pairs, const RoundRunner& run) {
  Investigation(hosts, criteria, run).carry_out(wants_all_pairs);
}

}  // namespace ranksweep
