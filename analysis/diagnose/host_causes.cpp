// Causes within one host: the host as a whole, or one of its GPUs.
#include <algorithm>

#include <fmt/format.h>

#include "analysis/diagnose/evidence.hpp"
#include "analysis/input/source.hpp"

namespace ranksweep {
namespace {

/// A cause stands only if chance would give fewer than so many like it in the whole cluster.
constexpr double most_by_chance = 0.02;

const Endpoint& end_on(const Observation& seen, const std::string& host) {
  return *std::ranges::find(seen.ends, host, &Endpoint::host);
}

/// A host, or one GPU of it.
struct HostCandidate {
  std::size_t host;
  std::string device = {};
  /// The bad runs of those families in which too little speaks for it.
  Indices bad = {};
  /// The lower, the worse.
  double log_ratio = 0;
  double error = 0;
  bool is_bad_alone = false;
  /// The sets of hosts that are bad with it, and do well without it.
  std::size_t partners = 0;
};

class HostBlame {
 public:
  HostBlame(Evidence& evidence, bool allows_exceptions)
      : evidence_(evidence),
        survey_(evidence.survey),
        allows_exceptions_(allows_exceptions),
        common_(addresses_in_all_bad_runs(evidence)) {}

  void blame() {
    std::vector<HostCandidate> candidates;
    for (std::size_t host = 0; host < survey_.hosts.size(); ++host) {
      HostCandidate candidate = weigh_host_and_gpus(host);
      if (!candidate.bad.empty()) candidates.push_back(std::move(candidate));
    }
    // The worst goes first, and takes with it the runs that make its partners look bad.
    std::ranges::stable_sort(candidates, {}, [](const HostCandidate& candidate) {
      return std::pair(candidate.log_ratio, -std::ssize(candidate.bad));
    });
    for (const HostCandidate& candidate : candidates) is_candidate_.insert(candidate.host);
    for (const HostCandidate& earlier : candidates) {
      for (;;) {
        const HostCandidate candidate = weigh_host_and_gpus(earlier.host);
        if (!is_proven(candidate)) break;
        candidate.device.empty() ? blame_host(candidate) : blame_device(candidate);
      }
    }
  }

 private:
  const GradedRun& run(std::size_t index) const { return evidence_.run(index); }

  bool shows_fault(const Weight& weight) const {
    return weight.is_consistent() ||
           (allows_exceptions_ && weight.is_usual() && weight.bad.size() >= 5);
  }

  /// Unless its host does well without it, a GPU cannot be told from the host. Another fault, such
  /// as islands, may spoil most of those runs; two partners that do well once it is left out
  /// are then enough.
  bool is_gpu_apart(const Weight& with, const Indices& without) const {
    if (evidence_.stands_out(with, without)) return true;
    if (evidence_.state != Health::slow || !with.is_consistent()) return false;
    // A partner that may be bad itself cannot show that the host does well.
    const Indices with_good_partners = runs_where(without, [&](std::size_t index) {
      return std::ranges::count_if(run(index).hosts, [&](std::size_t host) {
               return is_candidate_.contains(host);
             }) < 2;
    });
    if (evidence_.stands_out(with, with_good_partners)) return true;
    std::set<std::size_t> slow_places;
    for (const std::size_t index : with.bad) {
      if (evidence_.is_bad(index)) slow_places.insert(run(index).place);
    }
    std::set<std::size_t> cured;
    for (const std::size_t index : without) {
      if (*run(index).log_ratio > survey_.slow_limit / 2 && slow_places.contains(run(index).place))
        cured.insert(run(index).place);
    }
    return cured.size() >= 2;
  }

  /// Whether another address is in all bad runs of these families, and this GPU merely ran with it.
  bool is_bystander(const std::string& device, const Indices& runs) const {
    return std::ranges::any_of(runs, [&](std::size_t index) {
      const auto common = common_.find(evidence_.family(index));
      return common != common_.end() && !common->second.contains(device);
    });
  }

  /// Each family in each direction, and then the families together.
  std::vector<Indices> views_of(const Indices& runs, const HostCandidate& candidate) const {
    std::map<std::pair<std::size_t, bool>, Indices> families;
    Indices together;
    for (const std::size_t index : runs) {
      if (!evidence_.counts(index)) continue;
      const Observation& seen = *run(index).seen;
      const bool is_sender = seen.is_directed &&
                             seen.ends[0].host == survey_.hosts[candidate.host] &&
                             (seen.ends.size() > 1 || seen.ends[0].devices.empty() ||
                              seen.ends[0].devices[0] == candidate.device);
      if (seen.has_all_hosts) families[{evidence_.family(index), is_sender}].push_back(index);
      if (evidence_.state != Health::slow || seen.ends.size() > 1) together.push_back(index);
    }
    std::vector<Indices> views;
    for (auto& [key, view] : families) {
      // One failure, of a host that otherwise works, does not repeat.
      if (view.size() < together.size() && evidence_.state != Health::slow && view.size() == 1)
        continue;
      if (view != together) views.push_back(std::move(view));
    }
    views.push_back(std::move(together));
    return views;
  }

  HostCandidate weigh(HostCandidate candidate) const {
    const std::string& name = survey_.hosts[candidate.host];
    std::set<std::size_t> bad;
    for (const Indices& view : views_of(evidence_.runs_of_host(candidate.host), candidate)) {
      Indices with;
      Indices without;
      for (const std::size_t index : view) {
        const bool is_in = candidate.device.empty() ||
                           has_device(end_on(*run(index).seen, name), candidate.device);
        (is_in ? with : without).push_back(index);
      }
      if (!candidate.device.empty() && (without.empty() || is_bystander(candidate.device, with)))
        continue;
      const Weight weight = evidence_.weigh(with);
      if (!shows_fault(weight) || (!candidate.device.empty() && !is_gpu_apart(weight, without)))
        continue;
      bad.insert(weight.bad.begin(), weight.bad.end());
      if (weight.log_ratio < candidate.log_ratio)
        std::tie(candidate.log_ratio, candidate.error) = std::tie(weight.log_ratio, weight.error);
    }
    candidate.bad = {bad.begin(), bad.end()};
    std::set<std::size_t> places;
    std::size_t named_alone = 0;
    for (const std::size_t index : bad) {
      const GradedRun& graded = run(index);
      if (graded.hosts.size() == 1) {
        // A launcher may name a host whose partner was at fault, so that must repeat.
        candidate.is_bad_alone |=
            graded.seen->has_all_hosts || graded.seen->is_local_failure || ++named_alone > 1;
      } else if (graded.seen->has_all_hosts && have_others_passed(index, candidate.host)) {
        places.insert(graded.place);
      }
    }
    candidate.partners = places.size();
    return candidate;
  }

  /// The GPU that explains the most, unless the host as a whole is bad in yet other runs.
  HostCandidate weigh_host_and_gpus(std::size_t host) const {
    const Indices& runs = evidence_.runs_of_host(host);
    std::map<std::string_view, std::size_t> in_low_runs;
    for (const std::size_t index : runs) {
      if (!evidence_.is_bad(index) &&
          !(evidence_.state == Health::slow && evidence_.counts(index) &&
            *run(index).log_ratio < survey_.slow_limit))
        continue;
      ++in_low_runs[""];
      for (const std::string& device : end_on(*run(index).seen, survey_.hosts[host]).devices)
        ++in_low_runs[device];
    }
    if (in_low_runs.empty()) return {host};
    HostCandidate best{host};
    for (const auto& [device, count] : in_low_runs) {
      if (device.empty()) continue;
      HostCandidate gpu = weigh({host, std::string(device)});
      if ((gpu.is_bad_alone || gpu.partners > 1) && gpu.bad.size() > best.bad.size())
        best = std::move(gpu);
    }
    HostCandidate whole = weigh({host});
    const double margin = std::max(-survey_.slow_limit, 3 * std::hypot(whole.error, best.error));
    return best.bad.empty() || whole.log_ratio < best.log_ratio - margin ? whole : best;
  }

  bool have_others_passed(std::size_t index, std::size_t host) const {
    return std::ranges::all_of(run(index).hosts, [&](std::size_t other) {
      return other == host || evidence_.has_passed(other, index);
    });
  }

  /// How often such runs are bad on hosts that are not known or thought to be bad.
  double background_rate(const HostCandidate& candidate) const {
    const std::size_t host = candidate.host;
    double bad = 0;
    double all = 0;
    for (std::size_t index = 0; index < survey_.runs.size(); ++index) {
      const GradedRun& other = run(index);
      if ((!candidate.is_bad_alone &&
           evidence_.family(index) != evidence_.family(candidate.bad.front())) ||
          !evidence_.counts(index) || other.has_host(host) || !have_others_passed(index, host))
        continue;
      // Of a few hosts, one that is itself a candidate explains the run. Of many, some always are.
      const auto is_candidate = [&](std::size_t each) { return is_candidate_.contains(each); };
      if (other.hosts.size() == 2 && std::ranges::any_of(other.hosts, is_candidate)) continue;
      ++all;
      bad += evidence_.is_bad(index) ? 1 : 0;
    }
    // One other bad run may be one other fault.
    return bad > 1 ? (bad - 1) / all : 0;
  }

  /// Whether the runs with all but its worst partner could be noise.
  bool rests_on_one_link(const HostCandidate& candidate) const {
    if (evidence_.state != Health::slow) return false;
    const std::size_t worst = std::ranges::min(
        candidate.bad, {}, [&](std::size_t index) { return *run(index).log_ratio; });
    const Weight rest = evidence_.weigh(runs_where(
        candidate.bad, [&](std::size_t index) { return run(index).place != run(worst).place; }));
    return rest.log_ratio > -3 * rest.error;
  }

  bool is_proven(const HostCandidate& candidate) const {
    if (candidate.bad.empty()) return false;
    if (candidate.is_bad_alone && evidence_.state == Health::slow) return true;
    // With one partner, it might as well be their link.
    if (!candidate.is_bad_alone && (candidate.partners < 2 || rests_on_one_link(candidate)))
      return false;
    const auto passes = [&](std::size_t index) { return run(index).health <= Health::slow; };
    if (candidate.is_bad_alone &&
        std::ranges::none_of(evidence_.runs_of_host(candidate.host), passes)) {
      // If no other host works, the cause is more likely the set-up.
      return survey_.hosts.size() == 1 || std::ranges::any_of(evidence_.counting_runs(), passes);
    }
    const auto tries = double(candidate.is_bad_alone ? candidate.bad.size() : candidate.partners);
    return double(survey_.hosts.size()) * std::pow(background_rate(candidate), tries) <
           most_by_chance;
  }

  /// One bad run is enough if the host names its own fault, or is slow at several sizes. A job may
  /// also be cancelled, still be running, ask for too much memory, or be disturbed for a moment.
  std::string doubt_about(const HostCandidate& candidate) const {
    const GradedRun& only = run(candidate.bad.front());
    const Observation& seen = *only.seen;
    const bool were_all_cancelled = std::ranges::all_of(candidate.bad, [&](std::size_t index) {
      const std::string& message = run(index).seen->message;
      return contains(message, "CANCELLED AT") && !contains(message, "DUE TO");
    });
    if (were_all_cancelled)
      return " Someone cancelled those jobs, perhaps for another reason; repeat them.";
    if (candidate.bad.size() > 1 || seen.is_live) return "";
    if (only.is_dip) return " That rests on 1 size of 1 run; repeat it.";
    const bool is_own_fault = seen.is_local_failure && !contains(seen.message, "out of memory");
    return only.health == Health::dead && !is_own_fault ? " That rests on 1 run; repeat it." : "";
  }

  void blame_host(const HostCandidate& candidate) {
    const Indices& runs = evidence_.runs_of_host(candidate.host);
    const std::string& name = survey_.hosts[candidate.host];
    const bool is_first_word = !run(candidate.bad.front()).seen->has_all_hosts;
    Finding finding{.kind = Cause::host, .state = evidence_.state, .hosts = {name}};
    const std::string doubt = doubt_about(candidate);
    finding.is_confirmed = doubt.empty();
    finding.ratio = std::exp(candidate.log_ratio);
    finding.message =
        fmt::format("{} {}{}.", name, evidence_.predicate(),
                    !candidate.is_bad_alone ? fmt::format(", with {} that do well without it",
                                                          count_of(candidate.partners, "partner"))
                    : is_first_word         ? " at the start of its runs"
                                            : " when tested alone");
    evidence_.explain(std::move(finding), runs).message += doubt;
    // A host that is slow with most partners and fails with one has one fault, not two.
    const Health state = evidence_.state;
    for (const Health graver : {Health::dead, Health::wrong}) {
      evidence_.state = graver;
      const Indices failed = evidence_.weigh(runs).bad;
      if (failed.empty()) continue;
      Indices partners = survey_.hosts_of(failed);
      std::erase(partners, candidate.host);
      const std::string quoted = evidence_.explain({Cause::host, graver}, failed).evidence.front();
      evidence_.findings.pop_back();
      evidence_.findings.back().evidence.push_back(quoted);
      evidence_.findings.back().message +=
          fmt::format(" It also {} {}.", evidence_.predicate(),
                      partners.empty() ? "when tested alone"
                                       : "with " + brief_hosts(survey_.names_of(partners)));
    }
    evidence_.state = state;
  }

  void blame_device(const HostCandidate& candidate) {
    const auto has = [&](std::size_t index, const std::string& device) {
      return has_device(end_on(*run(index).seen, survey_.hosts[candidate.host]), device);
    };
    std::vector<std::string> twins;
    for (const std::string& other :
         end_on(*run(candidate.bad[0]).seen, survey_.hosts[candidate.host]).devices) {
      if (other != candidate.device && weigh({candidate.host, other}).bad == candidate.bad)
        twins.push_back(other);
    }
    add_device_finding(evidence_, candidate.device, {candidate.host},
                       runs_where(evidence_.runs_of_host(candidate.host),
                                  [&](std::size_t index) { return has(index, candidate.device); }),
                       twins);
  }

  Evidence& evidence_;
  const Survey& survey_;
  bool allows_exceptions_;
  AddressesByFamily common_;
  std::set<std::size_t> is_candidate_;
};

}  // namespace

void blame_hosts(Evidence& evidence) { HostBlame(evidence, false).blame(); }

void blame_usually_bad_hosts(Evidence& evidence) { HostBlame(evidence, true).blame(); }

}  // namespace ranksweep
