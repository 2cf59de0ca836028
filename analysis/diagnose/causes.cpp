#include "analysis/diagnose/causes.hpp"

#include <algorithm>
#include <functional>

#include <fmt/format.h>

#include "analysis/diagnose/islands.hpp"
#include "analysis/diagnose/suspects.hpp"

namespace ranksweep {
namespace {

constexpr std::size_t most_evidence = 3;

const char* predicate_of(Health state) {
  return state == Health::slow   ? "is slow"
         : state == Health::dead ? "fails"
                                 : "gives wrong results";
}

bool includes_host(const Site& site, std::size_t host) {
  return std::ranges::count(site.ends, host, &SiteEnd::host) > 0;
}

class CauseFinder {
 public:
  CauseFinder(const SiteSurvey& survey, double threshold) : survey_(survey), threshold_(threshold) {
    for (std::size_t site = 0; site < survey.sites.size(); ++site) {
      if (survey.sites[site].health != Health::ok) open_.insert(site);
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
  using SiteFilter = std::function<bool(const Site&)>;

  const Site& site_at(std::size_t site) const { return survey_.sites[site]; }

  /// Those in the state at hand that nothing explains yet.
  std::vector<std::size_t> open_sites() const {
    std::vector<std::size_t> sites;
    std::ranges::copy_if(open_, std::back_inserter(sites),
                         [&](std::size_t site) { return site_at(site).health == state_; });
    return sites;
  }

  HostNameList names_of(const std::vector<std::size_t>& hosts) const {
    HostNameList names;
    for (const std::size_t host : std::set(hosts.begin(), hosts.end()))
      names.push_back(survey_.hosts[host]);
    return names;
  }

  static std::vector<std::size_t> hosts_of(const Site& site) {
    std::vector<std::size_t> hosts;
    std::ranges::transform(site.ends, std::back_inserter(hosts), &SiteEnd::host);
    return hosts;
  }

  /// A fault also accounts for milder trouble in what it touches. Returns how many sites of its
  /// own state it explains.
  std::size_t explain(Finding& finding, const SiteFilter& touches) {
    std::multimap<double, const Site*> worst_first;
    std::erase_if(open_, [&](std::size_t index) {
      const Site& site = site_at(index);
      if (!touches(site)) return false;
      if (site.health == state_) worst_first.emplace(site.share.value_or(0), &site);
      return true;
    });
    for (const auto& [share, site] : worst_first) {
      if (finding.evidence.size() >= most_evidence) break;
      HostNameList hosts = names_of(hosts_of(*site));
      // A second crash of the same hosts says nothing new.
      if (state_ != Health::slow && std::ranges::count(finding.evidence_hosts, hosts) > 0) continue;
      finding.evidence.push_back(site->describe());
      finding.evidence_hosts.push_back(std::move(hosts));
    }
    return worst_first.size();
  }

  /// Of the open sites that it would explain.
  struct Support {
    std::size_t sites = 0;
    bool is_alone = false;
    /// Those that do well without it.
    std::set<std::vector<std::size_t>> partners = {};

    /// With one partner, it might as well be their link.
    bool is_enough() const { return is_alone || partners.size() > 1; }
  };

  Support support_for(const Suspect& suspect, const Testimonies& testimonies) const {
    Support support;
    for (const std::size_t site : suspect.sites) {
      if (!open_.contains(site)) continue;
      ++support.sites;
      std::vector<std::size_t> others = hosts_of(site_at(site));
      support.is_alone |= others.size() == 1;
      if (suspect.hosts.size() == 1) std::erase(others, suspect.hosts.front());
      const auto is_vouched = [&](std::size_t host) {
        return testimonies.is_vouched_for(host, site);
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
        if (suspect.sites.size() <= most.sites) continue;
        Support support = support_for(suspect, testimonies);
        if (!support.is_enough() || support.sites <= most.sites) continue;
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
    explain(finding, [&](const Site& site) { return includes_host(site, host); });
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
          other.sites == suspect.sites)
        twins.push_back(survey_.devices[*other.device]);
    }
    finding.message = fmt::format(
        "The GPU at {}, or its path to the others, {} on {}.{}", address, predicate_of(state_),
        format_hosts(finding.hosts),
        twins.empty()
            ? ""
            : fmt::format(" It could be {}, which always ran with it.", join(twins, " or ")));
    explain(finding, [&](const Site& site) {
      return std::ranges::any_of(site.ends, [&](const SiteEnd& end) {
        return end.has(*suspect.device) &&
               (suspect.hosts.size() > 1 || end.host == suspect.hosts.front());
      });
    });
  }

  void blame_islands(const Testimonies& testimonies) {
    // A test that is nowhere bad does not show them, and would vouch for every pair.
    std::set<std::size_t> families;
    for (const std::size_t site : open_sites()) families.insert(testimonies.family(site));
    PairVerdicts pairs;
    for (std::size_t site = 0; site < survey_.sites.size(); ++site) {
      const std::vector<SiteEnd>& ends = site_at(site).ends;
      const Testimony said = testimonies.of(site);
      const bool is_bad = said == Testimony::bad && open_.contains(site);
      if (ends.size() == 2 && (is_bad || said == Testimony::well) &&
          families.contains(testimonies.family(site)))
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
    explain(finding, [&](const Site& site) {
      std::set<std::size_t> spanned;
      for (const SiteEnd& end : site.ends) {
        if (island_of.contains(end.host)) spanned.insert(island_of.at(end.host));
      }
      return spanned.size() > 1;
    });
  }

  void blame_links(const Testimonies& testimonies) {
    for (const std::size_t index : open_sites()) {
      const Site& bad = site_at(index);
      const auto is_vouched = [&](const SiteEnd& end) {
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
      explain(finding, [&](const Site& site) {
        const auto is_in_it = [&](const SiteEnd& end) { return includes_host(site, end.host); };
        const bool touches =
            is_within_host ? site.ends == bad.ends : std::ranges::all_of(bad.ends, is_in_it);
        if (touches && site.ends.size() == 2)
          senders.insert(
              site.shown->is_directed && !site.is_slow_both_ways ? site.shown->ends[0].host : "");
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
      const std::size_t count = explain(finding, [&](const Site& site) {
        if (site.health != state_ || site.is_intermittent != is_intermittent) return false;
        std::ranges::copy(hosts_of(site), std::back_inserter(hosts));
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

  const SiteSurvey& survey_;
  double threshold_;
  Health state_ = Health::ok;
  /// The bad sites, in any state, that nothing explains yet.
  std::set<std::size_t> open_;
  std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> find_causes(const SiteSurvey& survey, const HealthCriteria& criteria) {
  return CauseFinder(survey, criteria.threshold).find();
}

}  // namespace ranksweep
