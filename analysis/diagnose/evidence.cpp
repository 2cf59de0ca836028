#include "analysis/diagnose/evidence.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <boost/math/distributions/binomial.hpp>

#include "analysis/text.hpp"

namespace ranksweep {
namespace {

constexpr std::size_t most_evidence = 3;

std::string end_text(const Endpoint& end) {
  return end.devices.size() == 1 ? end.host + " " + end.devices.front() : end.host;
}

std::string ends_text(const Observation& seen) {
  if (seen.ends.empty()) return "on unknown hosts";
  const Endpoint& first = seen.ends.front();
  const char* link = seen.is_directed ? " to " : " with ";
  if (seen.ends.size() == 2) return end_text(first) + link + end_text(seen.ends.back());
  if (seen.ends.size() == 1)
    return seen.is_directed ? first.host + " " + join(first.devices, link) : end_text(first);
  HostNameList hosts;
  std::ranges::transform(seen.ends, std::back_inserter(hosts), &Endpoint::host);
  std::ranges::sort(hosts);
  return brief_hosts(hosts);
}

std::string rate_text(const GradedRun& run) {
  const std::string sizes =
      run.last_size == 0 ? ""
      : run.first_size == run.last_size
          ? " at " + format_size(run.last_size)
          : fmt::format(" from {} to {}", format_size(run.first_size), format_size(run.last_size));
  std::string rate = fmt::format("{} {}{}", format_number(run.rate), run.seen->unit, sizes);
  if (!run.log_ratio) return rate;
  if (run.reference == GradedRun::Reference::own_minimum)
    return fmt::format("{}, and the log says that it missed {}", rate, min_bandwidth_variable);
  constexpr auto references =
      name_list("the healthy", "the minimum bandwidth of", "a smaller job's");
  const double ratio = std::exp(*run.log_ratio);
  return fmt::format("{}, {} {} {}", rate,
                     ratio < 0.05 ? fmt::format("{:.0f} times slower than", 1 / ratio)
                                  : fmt::format("{:.0f}% below", 100 * (1 - ratio)),
                     references.at(std::size_t(run.reference)), format_number(run.rate / ratio));
}

}  // namespace

std::string GradedRun::describe() const {
  const std::string where = ends_text(*seen) + ": ";
  const std::string what = health > Health::slow ? seen->message : rate_text(*this);
  // A run that died at its start may not name its test, and its error may begin with its host.
  return fmt::format("{}{}{}{}", seen->test == "unknown" ? "" : seen->test + ", ",
                     what.starts_with(where) ? "" : where, what,
                     seen->file.empty() ? "" : " (" + seen->file + ")");
}

Evidence::Evidence(const Survey& of_runs)
    : survey(of_runs),
      by_host_(survey.hosts.size()),
      is_explained_(survey.runs.size()),
      passes_(survey.hosts.size()) {
  for (std::size_t index = 0; index < survey.runs.size(); ++index) {
    const GradedRun& graded = run(index);
    by_place_.resize(std::max(by_place_.size(), graded.place + 1));
    by_place_[graded.place].push_back(index);
    for (const std::size_t host : graded.hosts) {
      by_host_[host].push_back(index);
      if (graded.health == Health::ok && (graded.log_ratio || graded.is_compared))
        passes_[host].emplace(Health::slow, family(index, Health::slow));
      if (graded.health > Health::slow || graded.seen->is_cut) continue;
      for (const Health failure : {Health::dead, Health::wrong})
        passes_[host].emplace(failure, family(index, failure));
    }
  }
}

bool Evidence::counts(std::size_t index) const {
  const GradedRun& graded = run(index);
  if (state == Health::slow) return graded.log_ratio && !is_explained(index);
  return is_bad(index) || (graded.health <= Health::slow && !graded.seen->is_cut);
}

Indices Evidence::counting_runs() const {
  Indices runs;
  for (std::size_t index = 0; index < survey.runs.size(); ++index) {
    if (counts(index)) runs.push_back(index);
  }
  return runs;
}

std::size_t Evidence::family(std::size_t index, Health trouble) const {
  if (trouble == Health::slow) return run(index).test;
  return run(index).seen->has_all_hosts ? std::min<std::size_t>(run(index).hosts.size(), 2) : 0;
}

std::size_t Evidence::family(std::size_t index) const { return family(index, state); }

bool Evidence::has_passed(std::size_t host, std::size_t like_run) const {
  return passes_[host].contains({state, family(like_run)});
}

Weight Evidence::weigh(const Indices& runs) const {
  const Indices counting = runs_where(runs, [&](std::size_t index) { return counts(index); });
  if (state == Health::slow) return weigh_slowness(counting);
  Weight weight{runs_where(counting, [&](std::size_t index) { return is_bad(index); })};
  weight.contradictions = counting.size() - weight.bad.size();
  return weight;
}

Weight Evidence::weigh_slowness(const Indices& runs) const {
  if (runs.empty()) return {};
  std::vector<double> values;
  values.reserve(runs.size());
  double squares = 0;
  std::size_t slow_runs = 0;
  for (const std::size_t index : runs) {
    values.push_back(*run(index).log_ratio);
    squares += run(index).noise * run(index).noise;
    slow_runs += run(index).health == Health::slow ? 1 : 0;
  }
  Weight weight{.log_ratio = mean(values), .error = std::sqrt(squares) / double(runs.size())};
  const double limit = std::min(survey.slow_limit, -survey.deviations * weight.error);
  // The median keeps one very slow run from speaking for the others.
  if (weight.log_ratio < limit) weight.log_ratio = std::max(weight.log_ratio, median(values));
  if (weight.log_ratio >= limit && slow_runs < runs.size()) return weight;

  // The mean of the repeats at one place can contradict where noise covers each of them.
  const auto contradicts = [&](double value, double noise) {
    return value > survey.slow_limit &&
           value > weight.log_ratio + std::max(2 * noise, -survey.slow_limit / 2);
  };
  std::map<std::size_t, Indices> by_place;
  for (const std::size_t index : runs) by_place[run(index).place].push_back(index);
  for (const auto& [place, repeats] : by_place) {
    double sum = 0;
    for (const std::size_t index : repeats) sum += *run(index).log_ratio;
    const auto count = double(repeats.size());
    const bool is_place_well = contradicts(sum / count, run(repeats[0]).noise / std::sqrt(count));
    for (const std::size_t index : repeats) {
      if (run(index).health == Health::ok &&
          (is_place_well || contradicts(*run(index).log_ratio, run(index).noise))) {
        ++weight.contradictions;
      } else {
        weight.bad.push_back(index);
      }
    }
  }
  return weight;
}

bool Evidence::stands_out(const Weight& with, const Indices& without) const {
  const Weight rest = weigh(without);
  if (state != Health::slow) return rest.contradictions > rest.bad.size();
  return !without.empty() && rest.bad.empty() &&
         rest.log_ratio - with.log_ratio >
             std::max(3 * std::hypot(with.error, rest.error), -survey.slow_limit / 2);
}

Finding& Evidence::explain(Finding finding, const Indices& runs) {
  Indices worst = runs_where(runs, [&](std::size_t index) {
    return state == Health::slow ? counts(index) && *run(index).log_ratio < 0 : is_bad(index);
  });
  std::ranges::stable_sort(worst, {},
                           [&](std::size_t index) { return run(index).log_ratio.value_or(0); });
  // Runs on other hosts say more than repeats.
  std::set<std::size_t> places;
  Indices repeats;
  std::erase_if(worst, [&](std::size_t index) {
    if (places.insert(run(index).place).second) return false;
    repeats.push_back(index);
    return true;
  });
  worst.insert(worst.end(), repeats.begin(), repeats.end());
  for (const std::size_t index : worst) {
    if (finding.evidence.size() >= most_evidence) break;
    if (state == Health::slow && !finding.evidence.empty() && run(index).health == Health::ok &&
        *run(index).log_ratio > survey.slow_limit)
      continue;
    finding.evidence.push_back(run(index).describe());
    finding.evidence_hosts.push_back(survey.names_of(run(index).hosts));
  }
  if (state == Health::slow && !worst.empty() && !run(worst[0]).slow_sizes.empty())
    finding.message += fmt::format(" The loss is at {} sizes.", run(worst[0]).slow_sizes);
  for (const std::size_t index : runs) {
    if (run(index).health <= state) is_explained_[index] = true;
  }
  return findings.emplace_back(std::move(finding));
}

std::string Evidence::predicate_of(Health health) {
  return health == Health::slow   ? "is slow"
         : health == Health::dead ? "fails"
                                  : "gives wrong results";
}

double chance_of_at_least(std::size_t hits, std::size_t tries, double rate) {
  if (hits == 0 || rate >= 1) return 1;
  if (hits > tries) return 0;
  using InDoubles = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  const boost::math::binomial_distribution<double, InDoubles> chances(double(tries), rate);
  return boost::math::cdf(boost::math::complement(chances, double(hits - 1)));
}

}  // namespace ranksweep
