// Bad links, and the trouble that is left when no lasting cause explains it.
#include <algorithm>
#include <numeric>

#include <fmt/format.h>

#include "analysis/diagnose/evidence.hpp"

namespace ranksweep {
namespace {

bool is_between_two_gpus(const Observation& seen) {
  return seen.is_directed && seen.ends.size() == 1 && seen.ends[0].devices.size() == 2;
}

/// Whether the run tests one link, whose ends do well elsewhere.
bool tests_link(const Evidence& evidence, std::size_t index) {
  const GradedRun& run = evidence.run(index);
  return run.seen->has_all_hosts && (run.hosts.size() == 2 || is_between_two_gpus(*run.seen)) &&
         std::ranges::all_of(run.hosts,
                             [&](std::size_t host) { return evidence.has_passed(host, index); });
}

std::string link_name(const Evidence& evidence, const GradedRun& run) {
  const Endpoint& first = run.seen->ends[0];
  return is_between_two_gpus(*run.seen)
             ? fmt::format("between the GPUs at {} of {}", join(first.devices, " and "), first.host)
             : "between " + join(evidence.survey.names_of(run.hosts), " and ");
}

Indices bad_among(const Evidence& evidence, const Indices& runs) {
  return runs_where(runs, [&](std::size_t index) { return evidence.is_bad(index); });
}

std::size_t counting_among(const Evidence& evidence, const Indices& runs) {
  return runs_where(runs, [&](std::size_t index) { return evidence.counts(index); }).size();
}

/// The runs that show a fault of the link at this place: all of them, or else those of one test in
/// one direction.
Indices runs_against_link(const Evidence& evidence, const Indices& place) {
  const Weight all = evidence.weigh(place);
  if (all.is_consistent() || all.is_usual()) return all.bad;
  if (evidence.state != Health::slow) return {};
  std::map<std::pair<std::size_t, Endpoint>, Indices> views;
  for (const std::size_t index : place) {
    const Observation& seen = *evidence.run(index).seen;
    views[{evidence.family(index), seen.is_directed ? seen.ends[0] : Endpoint{}}].push_back(index);
  }
  Indices bad;
  for (const auto& [key, view] : views) {
    const Weight weight = evidence.weigh(view);
    if (weight.is_consistent()) bad.insert(bad.end(), weight.bad.begin(), weight.bad.end());
  }
  // One slow run, of a link that otherwise works, does not repeat. A direction is a link of its
  // own.
  return bad.size() == 1 && !evidence.run(bad[0]).seen->is_directed ? Indices{} : bad;
}

/// The rate of runs that are bad at random, as seen at the places that also pass.
double random_failure_rate(const Evidence& evidence) {
  double bad = 0;
  double all = 0;
  std::size_t lone_failures = 0;
  std::size_t lone_runs = 0;
  for (const Indices& place : evidence.runs_by_place()) {
    const std::size_t failed = bad_among(evidence, place).size();
    const std::size_t counting = counting_among(evidence, place);
    lone_failures += counting == 1 ? failed : 0;
    lone_runs += counting == 1 ? 1 : 0;
    if (counting < 2 || 2 * failed > counting) continue;
    // A link that is always slow in one test or direction is no matter of chance.
    if (failed > 1 && runs_against_link(evidence, place).size() >= failed) continue;
    bad += double(failed);
    all += double(counting);
  }
  // Where nothing was repeated, many scattered failures are more likely chance than so many faults.
  if (lone_failures > 3) return (bad + double(lone_failures)) / (all + double(lone_runs));
  return bad > 0 ? bad / all : 0;
}

/// A label for each host, which is equal for those that a chain of good pairs of this family joins.
Indices hosts_joined_in(const Evidence& evidence, std::size_t family) {
  Indices labels(evidence.survey.hosts.size());
  std::iota(labels.begin(), labels.end(), 0);
  for (const Indices& place : evidence.runs_by_place()) {
    const Indices& hosts = evidence.run(place.front()).hosts;
    if (hosts.size() != 2 || labels[hosts[0]] == labels[hosts[1]]) continue;
    const Indices runs = runs_where(place, [&](std::size_t index) {
      return evidence.counts(index) && evidence.family(index) == family;
    });
    const Weight weight = evidence.weigh(runs);
    // A pair that only just passes may cross the same border as those that do not.
    const bool is_good = evidence.state == Health::slow
                             ? !runs.empty() && weight.log_ratio > evidence.survey.slow_limit / 2
                             : weight.contradictions > 0;
    const auto [kept, joined] = std::pair(labels[hosts[0]], labels[hosts[1]]);
    if (is_good) std::ranges::replace(labels, joined, kept);
  }
  return labels;
}

/// `doubt` is empty if the evidence is enough to leave a host out.
void add_link_finding(Evidence& evidence, const Indices& place, const Indices& bad,
                      const std::string& doubt) {
  const GradedRun& first = evidence.run(bad.front());
  const std::vector<Endpoint>& ends = first.seen->ends;
  const bool is_one_way = evidence.state == Health::slow && ends.size() == 2 &&
                          std::ranges::all_of(bad, [&](std::size_t index) {
                            const Observation& seen = *evidence.run(index).seen;
                            return seen.is_directed && seen.ends[0].host == ends[0].host;
                          });
  Finding finding{Cause::link, evidence.state, evidence.survey.names_of(first.hosts)};
  finding.is_confirmed = doubt.empty();
  finding.message =
      fmt::format("The link {} {}{}.{}",
                  is_one_way ? fmt::format("from {} to {}", ends[0].host, ends[1].host)
                             : link_name(evidence, first),
                  evidence.state == Health::dead ? "is dead" : evidence.predicate(),
                  is_one_way ? ", in that direction alone" : "", doubt);
  // It also explains the larger jobs that have both ends.
  evidence.explain(std::move(finding),
                   ends.size() == 1
                       ? place
                       : runs_where(evidence.runs_of_host(first.hosts[0]), [&](std::size_t index) {
                           return evidence.run(index).has_host(first.hosts[1]);
                         }));
}

/// Takes the links that chance does not explain. Without `takes_single_runs`, they must also
/// repeat.
void blame_each_link(Evidence& evidence, bool takes_single_runs) {
  const double rate = random_failure_rate(evidence);
  std::map<std::size_t, Indices> labels_by_family;
  for (const Indices& place : evidence.runs_by_place()) {
    const std::size_t hosts = evidence.run(place.front()).hosts.size();
    if (hosts == 0 || hosts > 2) continue;
    const Indices bad = runs_against_link(evidence, place);
    if (bad.empty() || !tests_link(evidence, bad.front())) continue;
    const std::size_t tries =
        evidence.state == Health::slow ? bad.size() : counting_among(evidence, place);
    const double by_chance =
        double(evidence.runs_by_place().size()) * chance_of_at_least(bad.size(), tries, rate);
    const bool is_confirmed = bad.size() > 1 && by_chance < 0.01;
    if (!is_confirmed && !(takes_single_runs && by_chance < 0.1)) continue;
    const auto [labels, is_new] = labels_by_family.try_emplace(evidence.family(bad.front()));
    if (is_new) labels->second = hosts_joined_in(evidence, labels->first);
    const Indices& ends = evidence.run(bad.front()).hosts;
    std::string doubt;
    if (!is_confirmed) {
      doubt = fmt::format(" That rests on {}; repeat it.", count_of(bad.size(), "run"));
    } else if (labels->second[ends.front()] != labels->second[ends.back()]) {
      doubt = " Its ends may lie in different islands; test all pairs.";
    }
    add_link_finding(evidence, place, bad, doubt);
  }
}

std::string past_tense(Health state) {
  return state == Health::slow   ? "ran slowly"
         : state == Health::dead ? "failed"
                                 : "gave wrong results";
}

/// `subject` is "n1", or "The link between n1 and n2".
void add_unstable_finding(Evidence& evidence, Cause kind, const Indices& hosts,
                          const std::string& subject, const Indices& runs) {
  const Indices bad = bad_among(evidence, runs);
  Finding finding{kind, Health::unstable, evidence.survey.names_of(hosts)};
  const std::size_t counting = counting_among(evidence, runs);
  const std::string record = fmt::format("{} in {} of {}", past_tense(evidence.state), bad.size(),
                                         count_of(counting, "run"));
  finding.message =
      bad.size() < counting
          ? fmt::format("{} is unstable: it {}.", subject, record)
          : fmt::format("{} {}. Other runs were bad too, so repeat it to tell a fault from chance.",
                        subject, record);
  evidence.explain(std::move(finding), bad);
}

void add_unexplained_finding(Evidence& evidence, Health state, const Indices& bad,
                             std::string_view comment) {
  if (bad.empty()) return;
  Finding finding{Cause::unexplained, state,
                  evidence.survey.names_of(evidence.survey.hosts_of(bad))};
  finding.message = fmt::format(
      "On {}, {} {}{}", finding.hosts.empty() ? "unknown hosts" : brief_hosts(finding.hosts),
      count_of(bad.size(), "run"), past_tense(evidence.state), comment);
  evidence.explain(std::move(finding), bad);
}

}  // namespace

void blame_links(Evidence& evidence) { blame_each_link(evidence, false); }

void blame_unstable_hosts(Evidence& evidence) {
  const Indices all = evidence.counting_runs();
  const std::size_t all_bad = bad_among(evidence, all).size();
  const std::size_t host_count = evidence.survey.hosts.size();
  for (std::size_t host = 0; all_bad > 0 && host < host_count; ++host) {
    const Indices& runs = evidence.runs_of_host(host);
    const Indices bad = bad_among(evidence, runs);
    std::set<std::size_t> places;
    for (const std::size_t index : bad) {
      if (evidence.run(index).hosts.size() <= 2) places.insert(evidence.run(index).place);
    }
    const std::size_t counting = counting_among(evidence, runs);
    if (places.size() < 3 || bad.size() == counting) continue;
    const double rate = double(all_bad - bad.size() + 1) / double(all.size() - counting + 1);
    if (double(host_count) * chance_of_at_least(bad.size(), counting, rate) < 0.01)
      add_unstable_finding(evidence, Cause::host, {host}, evidence.survey.hosts[host], runs);
  }
}

void report_the_rest(Evidence& evidence) {
  blame_each_link(evidence, true);
  Indices unstable;
  Indices unnamed;
  Indices unexplained;
  for (const Indices& place : evidence.runs_by_place()) {
    const Indices bad = bad_among(evidence, place);
    if (bad.empty()) continue;
    const GradedRun& first = evidence.run(bad.front());
    const auto all_pass = [&](std::size_t host) {
      return std::ranges::any_of(evidence.runs_of_host(host), [&](std::size_t index) {
        return evidence.counts(index) && !evidence.is_bad(index);
      });
    };
    const bool also_passes = counting_among(evidence, place) > bad.size();
    if (tests_link(evidence, bad.front()) || (also_passes && first.hosts.size() == 2)) {
      add_unstable_finding(evidence, Cause::link, first.hosts,
                           "The link " + link_name(evidence, first), place);
    } else if (first.hosts.size() == 1 && all_pass(first.hosts[0])) {
      add_unstable_finding(evidence, Cause::host, first.hosts,
                           evidence.survey.hosts[first.hosts[0]],
                           also_passes ? place : evidence.runs_of_host(first.hosts[0]));
    } else {
      Indices& rest = first.hosts.empty() ? unnamed : also_passes ? unstable : unexplained;
      rest.insert(rest.end(), bad.begin(), bad.end());
    }
  }
  add_unexplained_finding(evidence, Health::unstable, unstable,
                          ", although the same hosts did well in other runs.");
  add_unexplained_finding(
      evidence, evidence.state, unnamed,
      ". The logs end before their lists of ranks, so their hosts are unknown. Repeat those jobs.");
  add_unexplained_finding(evidence, evidence.state, unexplained,
                          ", and there is too little data to name a cause. Test each of these "
                          "hosts with two good ones.");
}

}  // namespace ranksweep
