// Holds runs to rates from outside their own class, which also finds what is slow everywhere.
#include <algorithm>

#include <fmt/format.h>

#include "analysis/diagnose/survey.hpp"
#include "analysis/text.hpp"

namespace ranksweep {
namespace {

/// More hosts may halve a collective's bus bandwidth by design.
constexpr double scaling_ratio = 0.5;
/// An oversubscribed fabric may lower it further, but does not take it below this.
constexpr double collapse_ratio = 0.25;
/// Published rates are from other machines, versions and methods, so only a wide miss counts.
constexpr double published_ratio = 0.6;

void mark_slow(GradedRun& run, GradedRun::Reference reference, std::int64_t size, double rate,
               double expected) {
  if (run.health != Health::ok) return;
  run.health = Health::slow;
  run.reference = reference;
  run.log_ratio = std::log(std::max(rate, 1e-9) / expected);
  run.noise = 0;
  run.first_size = run.last_size = size;
  run.size_count = 1;
  run.rate = rate;
}

/// The entry at that size, which may have been rounded down for the number of ranks.
std::optional<double> rate_near(const std::map<std::int64_t, double>& rates, std::int64_t size) {
  const auto found = rates.lower_bound(size - size / 100);
  if (found == rates.end() || found->first - size > size / 100) return std::nullopt;
  return found->second;
}

class Expectations {
 public:
  Expectations(Survey& survey, const HealthCriteria& criteria, ClusterDiagnosis& diagnosis)
      : survey_(survey), criteria_(criteria), diagnosis_(diagnosis) {}

  bool hold_all() {
    for (const RunClass& like : survey_.classes) {
      if (like.example->is_busbw) {
        hold_to_minimums(like);
        hold_to_fewer_hosts(like);
        hold_to_published(like);
      }
      hold_to_baseline(like);
    }
    if (criteria_.baseline) keep_untested_rates();
    return has_used_minimum_;
  }

 private:
  void add_finding(const RunClass& like, std::int64_t size, std::string_view verdict,
                   double expected, const std::string& source) {
    const double level = *rate_near(like.levels, size);
    Finding& finding = diagnosis_.findings.emplace_back(Finding{Cause::cluster, Health::slow});
    finding.settings = {"test=" + like.example->test};
    finding.message =
        fmt::format("{} {}: {}it reaches {} {}, {:.0f}% below {}.", like.example->test, verdict,
                    size > 0 ? "at " + format_size(size) + " " : "", format_number(level),
                    like.example->unit, 100 * (1 - level / expected), source);
    finding.suspects = survey_.names_of(survey_.hosts_of(like.runs));
    if (!like.shared_hosts.empty() && like.shared_hosts.size() < finding.suspects.size()) {
      finding.message += fmt::format(" All of these runs share {}, which may be the cause.",
                                     brief_hosts(survey_.names_of(like.shared_hosts)));
    }
    for (const std::size_t index : like.runs) {
      GradedRun shown{survey_.runs[index].seen};
      const auto rate = rate_near(shown.seen->rates, size);
      if (!rate || finding.evidence.size() == 3) continue;
      std::tie(shown.first_size, shown.last_size, shown.rate) = std::tuple(size, size, *rate);
      finding.evidence.push_back(shown.describe());
    }
  }

  /// Each minimum holds at the largest size of its range, since a test rises to its bandwidth.
  void hold_to_minimums(const RunClass& like) {
    const std::map<std::int64_t, double>& minimums = criteria_.min_bandwidths.by_size;
    std::map<std::int64_t, std::int64_t> missed_everywhere;
    for (const std::size_t index : like.runs) {
      GradedRun& run = survey_.runs[index];
      std::map<std::int64_t, std::int64_t> largest;
      for (const auto& [size, rate] : run.seen->rates) {
        const auto above = minimums.upper_bound(size + size / 1000);
        if (above != minimums.begin()) largest[std::prev(above)->first] = size;
      }
      for (const auto& [from, size] : largest) {
        has_used_minimum_ = true;
        run.is_compared = !run.seen->is_cut;
        const double rate = run.seen->rates.at(size);
        if (rate >= minimums.at(from)) continue;
        if (rate_near(like.levels, size).value_or(HUGE_VAL) < minimums.at(from)) {
          missed_everywhere[from] = std::max(missed_everywhere[from], size);
        } else {
          mark_slow(run, GradedRun::Reference::minimum, size, rate, minimums.at(from));
        }
      }
      if (run.seen->has_missed_minimum) {
        const auto [size, rate] = *run.seen->rates.rbegin();
        mark_slow(run, GradedRun::Reference::own_minimum, size, rate, std::max(rate, 1e-9) / 0.9);
      }
    }
    for (const auto& [from, size] : missed_everywhere) {
      add_finding(like, size, "is slow everywhere", minimums.at(from),
                  fmt::format("the minimum bandwidth of {:g}", minimums.at(from)));
    }
  }

  /// The same test on the fewest hosts that still use the network. A live diagnosis has only p2p
  /// there, and one rail of that is the least that a collective should reach.
  const RunClass* smallest_like(const Observation& seen) const {
    const RunClass* smallest = nullptr;
    for (const RunClass& other : survey_.classes) {
      const Observation& like = *other.example;
      const bool is_same_test = benchmark_in(like) == benchmark_in(seen) &&
                                like.conditions == seen.conditions &&
                                like.ends[0].devices.size() == seen.ends[0].devices.size();
      if ((is_same_test || (seen.is_live && like.is_live && like.is_directed)) &&
          like.ends.size() > 1 &&
          like.ends.size() < (smallest != nullptr ? *smallest->example : seen).ends.size())
        smallest = &other;
    }
    return smallest;
  }

  void hold_to_fewer_hosts(const RunClass& like) {
    const RunClass* smaller = smallest_like(*like.example);
    if (smaller == nullptr) return;
    const std::vector<Endpoint>& ends = like.example->ends;
    const auto ranks = std::ssize(ends) * std::max<std::int64_t>(1, std::ssize(ends[0].devices));
    for (const std::size_t index : like.runs) {
      GradedRun& run = survey_.runs[index];
      const auto [size, rate] = *run.seen->rates.rbegin();
      // A smaller size reads lower, and so errs towards no finding.
      const auto above = smaller->levels.upper_bound(size + size / 100);
      // With less than this for each rank, latency decides the time.
      if (size / ranks < 1 << 20 || above == smaller->levels.begin()) continue;
      const double level = std::prev(above)->second;
      if (rate < collapse_ratio * level)
        mark_slow(run, GradedRun::Reference::fewer_hosts, size, rate, level);
      const double share = rate_near(like.levels, size).value_or(rate) / level;
      const std::map<std::int64_t, double>& minimums = criteria_.min_bandwidths.by_size;
      const bool has_minimum = minimums.upper_bound(size + size / 1000) != minimums.begin();
      if (share < scaling_ratio * (1 - criteria_.threshold) && smaller->example->is_busbw &&
          !has_minimum)
        run.doubtful_share = share;
    }
  }

  void hold_to_published(const RunClass& like) {
    const auto published = lowest_published_rate(*like.example);
    const auto [size, level] = *like.levels.rbegin();
    // Whoever gives a minimum knows the hardware better.
    if (!published || size < 1'000'000'000 || level >= published_ratio * *published ||
        !criteria_.min_bandwidths.by_size.empty())
      return;
    add_finding(like, size, "is slow everywhere", *published,
                fmt::format("the {:g} that is published for such GPUs", *published));
  }

  std::map<std::int64_t, double> baseline_rates(const RunClass& like) const {
    const Observation& seen = *like.example;
    for (const ReferenceRates& earlier : criteria_.baseline->reference_rates) {
      if (earlier.test == seen.test && earlier.conditions == seen.conditions) return earlier.rates;
    }
    if (!criteria_.baseline->host_status.empty()) return {};
    // A file of release 0.2 has its levels only as text. Of a range, this reads the lower end.
    for (const auto& [size, level] : like.levels) {
      const std::string start = seen.test + (size > 0 ? " at " + format_size(size) : "") + ": ";
      for (const std::string& line : criteria_.baseline->levels) {
        if (!line.starts_with(start)) continue;
        if (const auto rate = parse_real(split(line.substr(start.size()), ' ').front()))
          return {{size, *rate}};
      }
    }
    return {};
  }

  void hold_to_baseline(const RunClass& like) {
    ReferenceRates& kept = diagnosis_.reference_rates.emplace_back(
        ReferenceRates{like.example->test, like.example->conditions, like.levels});
    if (!criteria_.baseline) return;
    const std::map<std::int64_t, double> earlier = baseline_rates(like);
    const auto shared = std::find_if(earlier.rbegin(), earlier.rend(), [&](const auto& entry) {
      return entry.first >= 0 && rate_near(like.levels, entry.first).has_value();
    });
    if (shared == earlier.rend()) {
      if (const std::string note = "The baseline has no rate for " + kept.test + " at these sizes.";
          std::ranges::count(diagnosis_.notes, note) == 0)
        diagnosis_.notes.push_back(note);
      return;
    }
    const auto [size, before] = *shared;
    if (*rate_near(like.levels, size) >= (1 - criteria_.threshold) * before) return;
    add_finding(like, size, "has become slower everywhere", before,
                "the baseline's " + format_number(before));
    // Or the next diagnosis would take the slow rate for the healthy one.
    kept.rates = earlier;
  }

  /// Or one night without a test, or without its large sizes, would lose their healthy rates.
  void keep_untested_rates() {
    std::vector<ReferenceRates>& all = diagnosis_.reference_rates;
    for (const ReferenceRates& earlier : criteria_.baseline->reference_rates) {
      const auto kept = std::ranges::find_if(all, [&](const ReferenceRates& now) {
        return now.test == earlier.test && now.conditions == earlier.conditions;
      });
      if (kept == all.end()) {
        all.push_back(earlier);
        continue;
      }
      for (const auto& [size, rate] : earlier.rates) {
        if (!rate_near(kept->rates, size)) kept->rates.emplace(size, rate);
      }
    }
  }

  Survey& survey_;
  const HealthCriteria& criteria_;
  ClusterDiagnosis& diagnosis_;
  bool has_used_minimum_ = false;
};

}  // namespace

bool hold_to_expectations(Survey& survey, const HealthCriteria& criteria,
                          ClusterDiagnosis& diagnosis) {
  return Expectations(survey, criteria, diagnosis).hold_all();
}

}  // namespace ranksweep
