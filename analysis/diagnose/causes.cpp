#include "analysis/diagnose/test_groups.hpp"

#include <algorithm>
#include <functional>

#include <fmt/format.h>

#include "analysis/diagnose/suspects.hpp"

namespace ranksweep {
namespace {

constexpr std::size_t most_evidence = 3;

const char* predicate_of(Health state) {
  return state == Health::slow   ? "is slow"
         : state == Health::dead ? "fails"
                                 : "gives wrong results";
}

bool includes_host(const TestGroup& group, std::size_t host) {
  return std::ranges::count(group.ends, host, &GroupEnd::host) > 0;
}

class CauseFinder {
 public:
  CauseFinder(const GroupSurvey& survey, double threshold)
      : survey_(survey), threshold_(threshold) {
    for (std::size_t group = 0; group < survey.groups.size(); ++group) {
      if (survey.groups[group].health != Health::ok) open_.insert(group);
    }
  }

  std::vector<Finding> find() && {
    for (const Health state : {Health::wrong, Health::dead, Health::slow}) {
      state_ = state;
      if (open_sites().empty()) continue;
      const Testimonies testimonies(survey_, state, threshold_);
      // From the simplest account to the most laboured.
      blame_suspects(testimonies, false);
      blame_islands(testimonies);
      blame_suspects(testimonies, true);
      blame_links(testimonies);
      give_up_on_the_rest();
    }
    fold_links_into_hosts();
    return std::move(findings_);
  }

 private:
  using SiteFilter = std::function<bool(const TestGroup&)>;

  const TestGroup& site_at(std::size_t group) const { return survey_.groups[group]; }

  /// Those in the state at hand that nothing explains yet.
  std::vector<std::size_t> open_sites() const {
    std::vector<std::size_t> groups;
    std::ranges::copy_if(open_, std::back_inserter(groups),
                         [&](std::size_t group) { return site_at(group).health == state_; });
    return groups;
  }

  HostNameList names_of(const std::vector<std::size_t>& hosts) const {
    HostNameList names;
    for (const std::size_t host : std::set(hosts.begin(), hosts.end()))
      names.push_back(survey_.hosts[host]);
    return names;
  }

  static std::vector<std::size_t> hosts_of(const TestGroup& group) {
    std::vector<std::size_t> hosts;
    std::ranges::transform(group.ends, std::back_inserter(hosts), &GroupEnd::host);
    return hosts;
  }

  /// A fault also accounts for milder trouble in what it touches. Returns how many groups of its
  /// own state it explains.
  std::size_t explain(Finding& finding, const SiteFilter& touches) {
    std::multimap<double, const TestGroup*> worst_first;
    std::erase_if(open_, [&](std::size_t index) {
      const TestGroup& group = site_at(index);
      if (!touches(group)) return false;
      if (group.health == state_) worst_first.emplace(group.share.value_or(0), &group);
      return true;
    });
    for (const auto& [share, group] : worst_first) {
      if (finding.evidence.size() >= most_evidence) break;
      HostNameList hosts = names_of(hosts_of(*group));
      // A second crash of the same hosts says nothing new.
      if (state_ != Health::slow && std::ranges::count(finding.evidence_hosts, hosts) > 0) continue;
      finding.evidence.push_back(group->describe());
      finding.evidence_hosts.push_back(std::move(hosts));
    }
    return worst_first.size();
  }

  /// Of the open groups that it would explain.
  struct Support {
    std::size_t groups = 0;
    bool is_alone = false;
    /// Those that do well without it.
    std::set<std::vector<std::size_t>> partners = {};

    /// With one partner, it might as well be their link.
    bool is_enough() const { return is_alone || partners.size() > 1; }
  };

  Support support_for(const Suspect& suspect, const Testimonies& testimonies) const {
    Support support;
    for (const std::size_t group : suspect.groups) {
      if (!open_.contains(group)) continue;
      ++support.groups;
      std::vector<std::size_t> others = hosts_of(site_at(group));
      support.is_alone |= others.size() == 1;
      if (suspect.hosts.size() == 1) std::erase(others, suspect.hosts.front());
      const auto is_vouched = [&](std::size_t host) {
        return testimonies.is_vouched_for(host, group);
      };
      if (!others.empty() && std::ranges::all_of(others, is_vouched))
        support.partners.insert(std::move(others));
    }
    return support;
  }

  void blame_suspects(const Testimonies& testimonies, bool is_lenient) {
    std::vector<Suspect> suspects = list_suspects(survey_, testimonies, is_lenient);
    for (;;) {
      const Suspect* best = nullptr;
      Support most;
      for (const Suspect& suspect : suspects) {
        if (suspect.groups.size() <= most.groups) continue;
        Support support = support_for(suspect, testimonies);
        if (!support.is_enough() || support.groups <= most.groups) continue;
        best = &suspect;
        most = std::move(support);
      }
      if (best == nullptr) return;
      best->device ? blame_device(*best, suspects) : blame_host(best->hosts.front(), most);
    }
  }

  void blame_host(std::size_t host, const Support& support) {
    Finding& finding = findings_.emplace_back(Finding{Cause::host, state_, names_of({host})});
    finding.message =
        fmt::format("{} {}{}.", finding.hosts.front(), predicate_of(state_),
                    support.is_alone ? " on its own"
                                     : fmt::format(", with {} that do well without it",
                                                   count_of(support.partners.size(), "partner")));
    explain(finding, [&](const TestGroup& group) { return includes_host(group, host); });
  }

  /// One finding for each address, however many hosts have it.
  void blame_device(const Suspect& suspect, const std::vector<Suspect>& others) {
    const std::string& address = survey_.devices[*suspect.device];
    const auto is_same = [&](const Finding& known) {
      return known.device == address && known.state == state_;
    };
    const auto known = std::ranges::find_if(findings_, is_same);
    Finding& finding = known != findings_.end()
                           ? *known
                           : findings_.emplace_back(Finding{Cause::device, state_, {}, address});
    std::ranges::copy(names_of(suspect.hosts), std::back_inserter(finding.hosts));
    std::ranges::sort(finding.hosts);
    finding.hosts.erase(std::unique(finding.hosts.begin(), finding.hosts.end()),
                        finding.hosts.end());
    std::vector<std::string> twins;
    for (const Suspect& other : others) {
      if (other.device && other.device != suspect.device && other.hosts == suspect.hosts &&
          other.groups == suspect.groups)
        twins.push_back(survey_.devices[*other.device]);
    }
    finding.message = fmt::format(
        "The GPU at {}, or its path to the others, {} on {}.{}", address, predicate_of(state_),
        format_hosts(finding.hosts),
        twins.empty()
            ? ""
            : fmt::format(" It could be {}, which always ran with it.", join(twins, " or ")));
    explain(finding, [&](const TestGroup& group) {
      return std::ranges::any_of(group.ends, [&](const GroupEnd& end) {
        return end.has(*suspect.device) &&
               (suspect.hosts.size() > 1 || end.host == suspect.hosts.front());
      });
    });
  }

  void blame_islands(const Testimonies& testimonies) {
    // A test that is nowhere bad does not show them, and would vouch for every pair.
    std::set<std::size_t> families;
    for (const std::size_t group : open_sites()) families.insert(testimonies.family(group));
    PairVerdicts pairs;
    for (std::size_t group = 0; group < survey_.groups.size(); ++group) {
      const std::vector<GroupEnd>& ends = site_at(group).ends;
      const Testimony said = testimonies.of(group);
      const bool is_bad = said == Testimony::bad && open_.contains(group);
      if (ends.size() == 2 && (is_bad || said == Testimony::well) &&
          families.contains(testimonies.family(group)))
        pairs[{ends[0].host, ends[1].host}] |= is_bad;
    }
    const auto islands = find_islands(pairs, survey_.hosts.size());
    if (islands.empty()) return;
    Finding& finding = findings_.emplace_back(Finding{Cause::islands, state_});
    std::map<std::size_t, std::size_t> island_of;
    std::vector<std::string> names;
    for (const auto& island : islands) {
      for (const std::size_t host : island) island_of[host] = names.size();
      names.push_back(format_hosts(finding.groups.emplace_back(names_of(island))));
    }
    finding.message = fmt::format(
        "The hosts form {} islands. Traffic within each is fine, and between them it {}: {}.",
        islands.size(), predicate_of(state_), join(names, " | "));
    explain(finding, [&](const TestGroup& group) {
      std::set<std::size_t> spanned;
      for (const GroupEnd& end : group.ends) {
        if (island_of.contains(end.host)) spanned.insert(island_of.at(end.host));
      }
      return spanned.size() > 1;
    });
  }

  void blame_links(const Testimonies& testimonies) {
    for (const std::size_t index : open_sites()) {
      const TestGroup& bad = site_at(index);
      const auto is_vouched = [&](const GroupEnd& end) {
        return testimonies.is_vouched_for(end.host, index);
      };
      const bool is_within_host =
          bad.ends.size() == 1 && bad.ends[0].devices.size() == 2 && bad.shown->is_directed;
      if (!open_.contains(index) || bad.is_intermittent ||
          (bad.ends.size() != 2 && !is_within_host) || !std::ranges::all_of(bad.ends, is_vouched))
        continue;
      Finding& finding =
          findings_.emplace_back(Finding{Cause::link, state_, names_of(hosts_of(bad))});
      const std::vector<Endpoint>& ends = bad.shown->ends;
      std::set<std::string> senders;
      explain(finding, [&](const TestGroup& group) {
        const auto is_in_it = [&](const GroupEnd& end) { return includes_host(group, end.host); };
        const bool touches =
            is_within_host ? group.ends == bad.ends : std::ranges::all_of(bad.ends, is_in_it);
        if (touches && group.ends.size() == 2)
          senders.insert(group.shown->is_directed && !group.is_slow_both_ways
                             ? group.shown->ends[0].host
                             : "");
        return touches;
      });
      const bool is_one_way = state_ == Health::slow && senders == std::set{ends[0].host};
      const std::string place =
          is_within_host ? fmt::format("between the GPUs at {} of {}",
                                       join(ends[0].devices, " and "), ends[0].host)
          : is_one_way   ? fmt::format("from {} to {}", ends[0].host, ends[1].host)
                         : "between " + join(finding.hosts, " and ");
      finding.message = fmt::format("The link {} {}{}.", place,
                                    state_ == Health::dead ? "is dead" : predicate_of(state_),
                                    is_one_way ? ", in that direction alone" : "");
    }
  }

  /// A host that is slow with most partners and fails with one has one fault, not two.
  void fold_links_into_hosts() {
    std::vector<Finding> kept;
    for (auto link = findings_.begin(); link != findings_.end(); ++link) {
      const auto host = std::find_if(link, findings_.end(), [&](const Finding& later) {
        return link->kind == Cause::link && later.kind == Cause::host &&
               std::ranges::count(link->hosts, later.hosts.front()) > 0;
      });
      if (host == findings_.end()) {
        kept.push_back(std::move(*link));
        continue;
      }
      std::erase(link->hosts, host->hosts.front());
      host->message += fmt::format(
          " It also {} {}.", predicate_of(link->state),
          link->hosts.empty() ? "between two of its GPUs" : "with " + link->hosts.front());
      std::ranges::move(link->evidence, std::back_inserter(host->evidence));
    }
    findings_ = std::move(kept);
  }

  void give_up_on_the_rest() {
    for (const bool is_intermittent : {false, true}) {
      std::vector<std::size_t> hosts;
      Finding finding{Cause::unexplained, state_};
      const std::size_t count = explain(finding, [&](const TestGroup& group) {
        if (group.health != state_ || group.is_intermittent != is_intermittent) return false;
        std::ranges::copy(hosts_of(group), std::back_inserter(hosts));
        return true;
      });
      if (count == 0) continue;
      finding.hosts = names_of(hosts);
      finding.message = fmt::format(
          "On {}, {} {}", format_hosts(finding.hosts), count_of(count, "test"),
          is_intermittent ? "failed in one run and finished in another."
                          : fmt::format("{}, and there is too little data to name a cause. Test "
                                        "each of these hosts with two good ones.",
                                        state_ == Health::slow   ? "ran slowly"
                                        : state_ == Health::dead ? "failed"
                                                                 : "gave wrong results"));
      findings_.push_back(std::move(finding));
    }
  }

  const GroupSurvey& survey_;
  double threshold_;
  Health state_ = Health::ok;
  /// The bad groups, in any state, that nothing explains yet.
  std::set<std::size_t> open_;
  std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> find_causes(const GroupSurvey& survey, const HealthCriteria& criteria) {
  return CauseFinder(survey, criteria.threshold).find();
}

}  // namespace ranksweep
