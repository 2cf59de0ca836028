#include "analysis/tune/search.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/format.h>

#include "analysis/tune/bands.hpp"
#include "analysis/tune/timing_table.hpp"

namespace ranksweep {
namespace {

/// All of a trial are in memory at once.
constexpr std::size_t most_in_trial = 12;
constexpr std::size_t most_in_race = 5;
constexpr std::size_t screened_in_launch = 6 * most_in_trial;
/// Other configurations than a variant's default are screened at one in so many sizes.
constexpr std::size_t screening_stride = 4;

// As fractions of a time.
/// Less than this is not worth leaving a default for.
constexpr double least_gain = 0.01;
/// What a further rule must gain, summed over the sizes.
constexpr double cost_of_rule = 0.02;
/// No rule may lose more than this to the reference at any size.
constexpr double most_lost = 0.03;
/// What a candidate must promise beyond those that were measured better, to earn more launches.
constexpr double worth_a_launch = 0.04;

using Candidates = std::vector<std::size_t>;

class Search {
 public:
  Search(const TuningProblem& problem, const TrialRunner& runner, Tuning& tuning)
      : problem_(problem), runner_(runner), tuning_(tuning) {}

  bool run() {
    if (count() > most_in_race + 3) screen();
    race();
    do {
      confirm();
    } while (!find_crossovers());
    report();
    return is_whole_;
  }

 private:
  std::size_t count() const { return problem_.candidates.size(); }
  std::size_t size_count() const { return problem_.sizes.size(); }

  bool is_late() {
    is_whole_ = is_whole_ && !runner_.is_late();
    return !is_whole_;
  }

  TrialTimings measure(const std::vector<Trial>& trials, Effort effort,
                       const std::string& purpose) {
    TrialTimings timings = runner_.run(trials, effort, purpose);
    for (const std::vector<Timing>& trial : timings) {
      for (const Timing& timing : trial) {
        if (timing.nccl_nodes) nccl_nodes_.insert(*timing.nccl_nodes);
      }
    }
    return timings;
  }

  /// `entered` says who runs at each size, besides the reference. False if nobody does.
  bool hold(Effort effort, const std::string& purpose,
            const std::function<Candidates(std::size_t size)>& entered) {
    std::vector<Trial> trials;
    std::vector<std::size_t> places;
    for (std::size_t size = 0; size < size_count(); ++size) {
      std::set<std::size_t> all;
      for (const std::size_t candidate : entered(size)) {
        if (table_.can_run(candidate, size)) all.insert(candidate);
      }
      while (!all.empty()) {
        Trial& trial = trials.emplace_back(Trial{problem_.sizes[size]});
        places.push_back(size);
        all.erase(0);
        if (table_.can_run(0, size)) trial.candidates.push_back(0);
        while (!all.empty() && trial.candidates.size() <= most_in_trial)
          trial.candidates.push_back(all.extract(all.begin()).value());
      }
    }
    if (trials.empty()) return false;
    const TrialTimings timings = measure(trials, effort, purpose);
    for (std::size_t i = 0; i < trials.size(); ++i)
      table_.add(places[i], trials[i], timings[i], effort);
    return true;
  }

  double penalty(std::size_t candidate) const {
    return (candidate == 0 ? 0 : least_gain / 2) +
           (table_.default_of(candidate) == candidate ? 0 : least_gain / 2);
  }

  /// The logarithm of its time, with its penalty; infinite if it cannot be chosen.
  double cost(std::size_t candidate, std::size_t size) const {
    const std::optional<double> us = table_.time(candidate, size);
    return us ? std::log(*us) + penalty(candidate) : HUGE_VAL;
  }

  /// The best first.
  Candidates contenders(std::size_t size, double margin, std::size_t most) const {
    std::multimap<double, std::size_t> ranking;
    for (std::size_t candidate = 0; candidate < count(); ++candidate) {
      if (std::isfinite(cost(candidate, size))) ranking.emplace(cost(candidate, size), candidate);
    }
    Candidates best;
    for (const auto& [own, candidate] : ranking) {
      if (best.size() < most && own <= ranking.begin()->first + margin) best.push_back(candidate);
    }
    return best;
  }

  bool is_screened_at(std::size_t candidate, std::size_t size) const {
    const std::vector<bool>& runs = problem_.candidates[candidate].runs_at;
    const bool is_edge =
        size == 0 || size + 1 == size_count() || !runs[size - 1] || !runs[size + 1];
    return is_edge || size % screening_stride == 0 || table_.default_of(candidate) == candidate;
  }

  void screen() {
    // The defaults first, and then all variants in turn, in case time runs out.
    Candidates order(count());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](auto own) { return own - table_.default_of(own); });
    Candidates tried;
    while (tried.size() < count() && (tried.empty() || !is_late())) {
      const auto batch = std::span(order).subspan(
          tried.size(), std::min(screened_in_launch, count() - tried.size()));
      std::ranges::copy(batch, std::back_inserter(tried));
      const std::string purpose = fmt::format("screening {} of {}", tried.size(), count());
      hold(Effort::screen, purpose, [&](std::size_t size) {
        Candidates due(batch.begin(), batch.end());
        std::erase_if(due, [&](std::size_t own) { return !is_screened_at(own, size); });
        return due;
      });
    }
    if (tried.size() < count())
      note(fmt::format("{} candidates were not tried", count() - tried.size()));
    // Where the size on one side was skipped on the ranks.
    hold(Effort::screen, "screening other sizes", [&](std::size_t size) {
      Candidates unknown = tried;
      std::erase_if(unknown, [&](std::size_t own) { return table_.time(own, size).has_value(); });
      return unknown;
    });
    if (is_late()) return;
    hold(Effort::screen, "screening the best again", [&](std::size_t size) {
      const Candidates best = contenders(size, 0.2, most_in_trial);
      return best.size() > most_in_race ? best : Candidates{};
    });
  }

  void race() {
    Candidates all(count());
    std::iota(all.begin(), all.end(), 0);
    const auto finalists = [&](std::size_t size) {
      const Candidates best = contenders(size, 0.08, most_in_race);
      return best.empty() ? all : best;
    };
    hold(Effort::race, "racing", finalists);
    // Those that were screened ahead may have failed their checks since.
    while (hold(Effort::race, "racing the next best", [&](std::size_t size) {
      const Candidates close = contenders(size, worth_a_launch, count());
      const auto has_raced = [&](auto own) { return table_.has_had(Effort::race, own, size); };
      return close.empty() || std::ranges::any_of(close, has_raced) ? Candidates{}
                                                                    : finalists(size);
    })) {
    }
  }

  void choose_bands() {
    covered_.clear();
    std::vector<std::vector<double>> costs;
    for (std::size_t size = 0; size < size_count(); ++size) {
      std::vector<double> own;
      for (std::size_t candidate = 0; candidate < count(); ++candidate) {
        const bool is_confirmed = table_.has_had(Effort::confirm, candidate, size);
        const bool loses = cost(candidate, size) > cost(0, size) + most_lost;
        own.push_back(loses ? HUGE_VAL
                            : cost(candidate, size) + (is_confirmed ? 0 : worth_a_launch));
      }
      if (!std::isfinite(std::ranges::min(own))) continue;
      covered_.push_back(size);
      costs.push_back(std::move(own));
    }
    bands_ = cheapest_bands(costs, cost_of_rule, problem_.most_rules);
  }

  std::span<const std::size_t> sizes_in(const Band& band) const {
    return std::span(covered_).subspan(band.first, band.end - band.first);
  }

  /// In each launch, over the band's sizes. Empty unless the reference ran at all of them.
  std::vector<double> gains_of(const Band& band) const {
    std::vector<double> gains;
    for (std::size_t launch = 0;; ++launch) {
      std::vector<double> by_size;
      for (const std::size_t size : sizes_in(band)) {
        const std::vector<double>& own = table_.entry(band.candidate, size)->gains;
        if (launch >= own.size()) return gains;
        by_size.push_back(own[launch]);
      }
      gains.push_back(estimate_geometric_mean(by_size).value);
    }
  }

  /// Gives the reference the bands that have not beaten it in every launch.
  bool revert_unproven() {
    bool has_reverted = false;
    for (const Band& band : bands_) {
      const std::vector<double> gains = gains_of(band);
      const auto can_revert = [&](std::size_t size) { return std::isfinite(cost(0, size)); };
      if (band.candidate == 0 || gains.empty() || std::ranges::min(gains) >= 1 + least_gain / 2 ||
          !std::ranges::all_of(sizes_in(band), can_revert))
        continue;
      has_reverted = true;
      for (const std::size_t size : sizes_in(band)) {
        for (std::size_t candidate = 1; candidate < count(); ++candidate)
          table_.bar(candidate, size);
      }
    }
    return has_reverted;
  }

  /// The best of many is partly the luckiest, so each rule rests on launches that came after it.
  void confirm() {
    for (bool is_settled = false; !is_settled;) {
      choose_bands();
      std::map<std::size_t, Candidates> due;
      for (std::size_t i = 0; i < bands_.size(); ++i) {
        for (const std::size_t size : sizes_in(bands_[i])) {
          if (table_.has_had(Effort::confirm, bands_[i].candidate, size)) continue;
          Candidates& entered = due[size] = contenders(size, worth_a_launch, 2);
          entered.push_back(bands_[i].candidate);
          // So that a band can grow by a size without further launches.
          if (i > 0 && size == sizes_in(bands_[i]).front())
            entered.push_back(bands_[i - 1].candidate);
          if (i + 1 < bands_.size() && size == sizes_in(bands_[i]).back())
            entered.push_back(bands_[i + 1].candidate);
        }
      }
      is_settled = !hold(Effort::confirm, "confirming", [&](auto size) { return due[size]; }) &&
                   !revert_unproven();
    }
  }

  /// How many of the trials the first of their two candidates should have.
  static std::size_t best_split(std::span<const std::vector<Timing>> trials) {
    const auto cost_of = [](const Timing& timing) {
      return timing.status == Status::ok ? std::log(timing.latency_us.front()) : 1e6;
    };
    std::vector<double> leads{0};
    for (const auto& timings : trials)
      leads.push_back(leads.back() + cost_of(timings[1]) - cost_of(timings[0]));
    return static_cast<std::size_t>(std::ranges::max_element(leads) - leads.begin());
  }

  /// False if a chosen candidate broke.
  bool find_crossovers() {
    const auto last_of = [&](std::size_t band) {
      return problem_.sizes[sizes_in(bands_[band]).back()];
    };
    const auto first_of = [&](std::size_t band) {
      return problem_.sizes[sizes_in(bands_[band]).front()];
    };
    std::vector<Trial> trials;
    std::vector<std::size_t> starts{0};
    const bool narrows = problem_.takes_any_size && bands_.size() > 1 && !is_late();
    for (std::size_t i = 0; i + 1 < bands_.size(); ++i) {
      for (const std::int64_t size : sizes_between(last_of(i), first_of(i + 1))) {
        if (narrows) trials.push_back({size, {bands_[i].candidate, bands_[i + 1].candidate}});
      }
      starts.push_back(trials.size());
    }
    const TrialTimings timings =
        trials.empty() ? TrialTimings{} : measure(trials, Effort::race, "finding crossovers");
    for (std::size_t i = 0; i < trials.size(); ++i) {
      for (const std::size_t side : {0U, 1U}) {
        if (table_.note_breakage(trials[i].candidates[side], timings[i][side], trials[i].size))
          return false;
      }
    }
    ends_.clear();
    for (std::size_t i = 0; i + 1 < bands_.size(); ++i) {
      const std::size_t split =
          starts[i] + best_split(std::span(timings).subspan(starts[i], starts[i + 1] - starts[i]));
      const std::int64_t last = split > starts[i] ? trials[split - 1].size : last_of(i);
      const std::int64_t next = split < starts[i + 1] ? trials[split].size : first_of(i + 1);
      // Sizes that nothing was measured at go to the reference, or else to the upper rule: a
      // kernel is more likely to have a largest size than a smallest.
      ends_.push_back(bands_[i].candidate == 0 ? next - 1 : last);
    }
    if (!bands_.empty()) ends_.push_back(last_of(bands_.size() - 1));
    return true;
  }

  TuningRule rule_of(std::size_t index) const {
    const Band& band = bands_[index];
    const Candidate& chosen = problem_.candidates[band.candidate];
    const std::int64_t from = index == 0 ? problem_.sizes[covered_.front()] : ends_[index - 1] + 1;
    TuningRule rule{problem_.subject, from,          ends_[index],
                    chosen.variant(), chosen.config, chosen.name()};
    if (const std::vector<double> gains = gains_of(band); !gains.empty()) {
      rule.speedup = estimate_geometric_mean(gains).value;
      rule.over = problem_.candidates.front().name();
    }
    if (nccl_nodes_.size() == 1) rule.nccl_nodes = *nccl_nodes_.begin();
    rule.check = Check::passed;
    for (const std::size_t size : sizes_in(band)) {
      const TimingTable::Entry& own = *table_.entry(band.candidate, size);
      if (own.check != Check::passed) rule.check = Check::unchecked;
      for (std::size_t other = 0; other < count(); ++other) {
        if (!table_.has_had(Effort::race, other, size) || table_.lost().contains(other)) continue;
        rule.gives_away = std::max(rule.gives_away, own.us / table_.entry(other, size)->us - 1);
      }
    }
    return rule;
  }

  void note(const std::string& text) {
    tuning_.notes.push_back(fmt::format("{}: {}", problem_.subject.title(), text));
  }

  void report() {
    for (std::size_t index = 0; index < bands_.size(); ++index)
      tuning_.rules.push_back(rule_of(index));
    for (std::size_t candidate = 0; candidate < count(); ++candidate) {
      TuningCurve curve{problem_.subject, problem_.candidates[candidate].name()};
      for (std::size_t size = 0; size < size_count() && !table_.lost().contains(candidate);
           ++size) {
        if (table_.entry(candidate, size) == nullptr) continue;
        curve.sizes.push_back(problem_.sizes[size]);
        curve.latency_us.push_back(table_.entry(candidate, size)->us);
      }
      if (!curve.sizes.empty()) tuning_.curves.push_back(std::move(curve));
    }
    for (const auto& [candidate, lost] : table_.lost()) tuning_.lost.push_back(lost);
    for (const auto& [reason, names] : table_.skipped())
      note(fmt::format("skipped {}: {}", join({names.begin(), names.end()}), reason));
    std::vector<std::string> bare;
    for (std::size_t size = 0; size < size_count(); ++size) {
      if (!std::ranges::binary_search(covered_, size))
        bare.push_back(format_param(problem_.subject.axis, problem_.sizes[size]));
    }
    if (!bare.empty())
      note(covered_.empty() ? "no candidate ran" : "no candidate ran at " + join(bare));
  }

  const TuningProblem& problem_;
  const TrialRunner& runner_;
  Tuning& tuning_;
  TimingTable table_{problem_};
  bool is_whole_ = true;
  /// More than one if a tuning was resumed on other hosts.
  std::set<int> nccl_nodes_;
  /// The sizes at which some candidate can be chosen. Bands count these.
  std::vector<std::size_t> covered_;
  std::vector<Band> bands_;
  /// The last value of each band's rule.
  std::vector<std::int64_t> ends_;
};

}  // namespace

bool search_rules(const TuningProblem& problem, const TrialRunner& runner, Tuning& tuning) {
  return Search(problem, runner, tuning).run();
}

}  // namespace ranksweep
