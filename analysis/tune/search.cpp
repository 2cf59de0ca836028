#include "analysis/tune/search.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/format.h>

#include "analysis/tune/rules.hpp"
#include "core/pairing.hpp"

namespace ranksweep {
namespace {

/// All of a trial are in memory at once.
constexpr std::size_t most_in_trial = 12;
constexpr std::size_t most_in_race = 5;
constexpr std::size_t screened_in_launch = 6 * most_in_trial;
/// Other configurations than a variant's default are screened at one in so many sizes.
constexpr std::size_t screening_stride = 4;
/// A gain that so many confirming launches have not proved is given up.
constexpr std::size_t most_launches = 3 * fewest_launches;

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
using Sizes = std::vector<std::size_t>;

/// Whether further launches would prove a gain, if they went as these did.
bool is_gain_open(const std::vector<double>& speedups, std::size_t variants) {
  if (speedups.size() >= most_launches) return false;
  std::vector<double> repeated;
  for (std::size_t i = 0; i < most_launches; ++i) repeated.push_back(speedups[i % speedups.size()]);
  return estimate_geometric_mean(speedups).value > 1 + least_gain &&
         proves_lead(repeated, variants);
}

class Search {
 public:
  Search(const TuningProblem& problem, const TrialRunner& runner, Tuning& tuning)
      : problem_(problem), runner_(runner), tuning_(tuning) {}

  bool run() {
    if (count() > most_in_race + 3) screen();
    measure_finalists();
    // Whatever a step measures can change the bands, and so undo the steps before it.
    do {
      while (look_for_checked()) {
      }
      choose_bands();
      // Where one candidate broke, others often do, and a check costs less than confirming.
    } while ((!table_.lost().empty() && check_chosen()) || confirm() || prove_gains() ||
             check_chosen() || !find_crossovers());
    add_rules(problem_, table_, found_, runner_, tuning_);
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
        if (timing.nccl_nodes) found_.nccl_nodes.insert(*timing.nccl_nodes);
      }
    }
    return timings;
  }

  /// `entered` says who runs at each size, besides the reference if times count. False if nobody
  /// does.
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
        const bool has_reference = all.erase(0) > 0 || effort != Effort::check;
        if (has_reference && table_.can_run(0, size)) trial.candidates.push_back(0);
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
    const auto kept = kept_instead_.find({candidate, size});
    const bool is_unproven = kept != kept_instead_.end() && table_.is_eligible(kept->second, size);
    return us && !is_unproven ? std::log(*us) + penalty(candidate) : HUGE_VAL;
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
      tuning_.notes.push_back(fmt::format("{}: {} candidates were not tried",
                                          problem_.subject.title(), count() - tried.size()));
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

  void measure_finalists() {
    Candidates all(count());
    std::iota(all.begin(), all.end(), 0);
    const auto finalists = [&](std::size_t size) {
      const Candidates best = contenders(size, 0.08, most_in_race);
      return best.empty() ? all : best;
    };
    hold(Effort::measure, "timing the candidates", finalists);
    // Those that were screened ahead may have failed their checks since.
    while (hold(Effort::measure, "timing the next best candidates", [&](std::size_t size) {
      const Candidates close = contenders(size, worth_a_launch, count());
      const auto has_raced = [&](auto own) { return table_.has_had(Effort::measure, own, size); };
      return close.empty() || std::ranges::any_of(close, has_raced) ? Candidates{}
                                                                    : finalists(size);
    })) {
    }
  }

  /// Where all that raced are unchecked, races the best of each other variant, however slow.
  bool look_for_checked() {
    return hold(Effort::measure, "looking for a checked variant", [&](std::size_t size) {
      Candidates due;
      if (table_.has_checked(size)) return due;
      std::set<std::size_t> variants;
      for (std::size_t own = 0; own < count(); ++own) {
        if (table_.can_run(own, size) && table_.check(own, size))
          variants.insert(table_.default_of(own));
      }
      for (const std::size_t own : contenders(size, HUGE_VAL, count())) {
        if (variants.insert(table_.default_of(own)).second) due.push_back(own);
      }
      return due;
    });
  }

  void choose_bands() {
    found_.covered.clear();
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
      found_.covered.push_back(size);
      costs.push_back(std::move(own));
    }
    found_.bands = cheapest_bands(costs, cost_of_rule, problem_.most_rules);
  }

  /// The best of many is partly the luckiest, so each rule rests on launches that came after it.
  /// False if all do already.
  bool confirm() {
    std::map<std::size_t, Candidates> due;
    for (std::size_t i = 0; i < found_.bands.size(); ++i) {
      for (const std::size_t size : found_.sizes_in(found_.bands[i])) {
        if (table_.has_had(Effort::confirm, found_.bands[i].candidate, size)) continue;
        Candidates entered = contenders(size, worth_a_launch, 2);
        entered.push_back(found_.bands[i].candidate);
        // So that a band can grow by a size without further launches.
        if (i > 0 && size == found_.sizes_in(found_.bands[i]).front())
          entered.push_back(found_.bands[i - 1].candidate);
        if (i + 1 < found_.bands.size() && size == found_.sizes_in(found_.bands[i]).back())
          entered.push_back(found_.bands[i + 1].candidate);
        for (const std::size_t own : entered)
          due[size].insert(due[size].end(), {own, table_.default_of(own)});
      }
    }
    return hold(Effort::confirm, "confirming", [&](auto size) { return due[size]; });
  }

  /// How many candidates the confirming launches had to choose from.
  std::size_t most_confirmed_at(const Sizes& sizes) const {
    std::size_t most = 0;
    for (const std::size_t size : sizes) {
      std::size_t confirmed = 0;
      for (std::size_t own = 0; own < count(); ++own)
        confirmed += table_.has_had(Effort::confirm, own, size) ? 1 : 0;
      most = std::max(most, confirmed);
    }
    return most;
  }

  /// Whether the band's candidate is proved faster than `usual`, wherever that could be chosen. If
  /// not, both become `due` for further launches, or else `usual` keeps those sizes.
  bool prove_gain(const Band& band, std::size_t usual, std::map<std::size_t, Candidates>& due) {
    Sizes sizes;
    std::ranges::copy_if(found_.sizes_in(band), std::back_inserter(sizes),
                         [&](std::size_t size) { return table_.is_eligible(usual, size); });
    if (usual == band.candidate || sizes.empty()) return true;
    const std::vector<double> speedups = table_.speedups(band.candidate, usual, sizes);
    const std::size_t variants = most_confirmed_at(sizes);
    if (proves_lead(speedups, variants)) return true;
    const bool is_open = is_gain_open(speedups, variants) && !is_late();
    for (const std::size_t size : sizes) {
      if (is_open && table_.speedups(band.candidate, usual, {&size, 1}).size() == speedups.size())
        due[size] = {band.candidate, usual, table_.default_of(band.candidate)};
      // The next best would only be another try at luck.
      for (std::size_t own = 0; own < count() && !is_open; ++own) {
        if (own != usual && (usual == 0 || table_.default_of(own) == usual))
          kept_instead_[{own, size}] = usual;
      }
    }
    return false;
  }

  /// False if each band already beats both its variant's default and the reference.
  bool prove_gains() {
    std::map<std::size_t, Candidates> due;
    bool has_unproven = false;
    for (const Band& band : found_.bands) {
      if (!prove_gain(band, table_.default_of(band.candidate), due) || !prove_gain(band, 0, due))
        has_unproven = true;
    }
    hold(Effort::confirm, "confirming gains that are not yet proven",
         [&](auto size) { return due[size]; });
    return has_unproven;
  }

  /// Screening has no checks, and a chosen candidate may be wrong at a size where it is slow. False
  /// if none was left to check.
  bool check_chosen() {
    return hold(Effort::check, "checking the chosen candidates at the other sizes",
                [&](std::size_t size) {
                  Candidates due;
                  for (const Band& band : found_.bands) {
                    if (!table_.check(band.candidate, size)) due.push_back(band.candidate);
                  }
                  return due;
                });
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
      return problem_.sizes[found_.sizes_in(found_.bands[band]).back()];
    };
    const auto first_of = [&](std::size_t band) {
      return problem_.sizes[found_.sizes_in(found_.bands[band]).front()];
    };
    std::vector<Trial> trials;
    std::vector<std::size_t> starts{0};
    const bool narrows = problem_.takes_any_size && found_.bands.size() > 1 && !is_late();
    for (std::size_t i = 0; i + 1 < found_.bands.size(); ++i) {
      const bool are_adjacent = found_.sizes_in(found_.bands[i]).back() + 1 ==
                                found_.sizes_in(found_.bands[i + 1]).front();
      for (const std::int64_t size : sizes_between(last_of(i), first_of(i + 1))) {
        if (narrows && are_adjacent)
          trials.push_back({size, {found_.bands[i].candidate, found_.bands[i + 1].candidate}});
      }
      starts.push_back(trials.size());
    }
    const TrialTimings timings =
        trials.empty() ? TrialTimings{} : measure(trials, Effort::measure, "finding crossovers");
    for (std::size_t i = 0; i < trials.size(); ++i) {
      for (const std::size_t side : {0U, 1U}) {
        const std::size_t candidate = trials[i].candidates[side];
        if (table_.note_breakage(candidate, timings[i][side], trials[i].size)) return false;
        const bool lacks_check =
            timings[i][side].check != Check::passed && timings[i][1 - side].check == Check::passed;
        if (timings[i][side].status == Status::skipped || lacks_check)
          found_.unfit_between.emplace(candidate, trials[i].size);
      }
    }
    found_.ends.clear();
    for (std::size_t i = 0; i + 1 < found_.bands.size(); ++i) {
      const std::size_t split =
          starts[i] + best_split(std::span(timings).subspan(starts[i], starts[i + 1] - starts[i]));
      const std::int64_t last = split > starts[i] ? trials[split - 1].size : last_of(i);
      const std::int64_t next = split < starts[i + 1] ? trials[split].size : first_of(i + 1);
      // Sizes that nothing was measured at go to the reference, or else to the upper rule: a
      // kernel is more likely to have a largest size than a smallest.
      found_.ends.push_back(found_.bands[i].candidate == 0 ? next - 1 : last);
    }
    if (!found_.bands.empty()) found_.ends.push_back(last_of(found_.bands.size() - 1));
    return true;
  }

  const TuningProblem& problem_;
  const TrialRunner& runner_;
  Tuning& tuning_;
  TimingTable table_{problem_};
  bool is_whole_ = true;
  SearchResult found_;
  /// By candidate and size: the default or the reference over which its gain did not hold.
  std::map<std::pair<std::size_t, std::size_t>, std::size_t> kept_instead_;
};

}  // namespace

bool search_rules(const TuningProblem& problem, const TrialRunner& runner, Tuning& tuning) {
  return Search(problem, runner, tuning).run();
}

}  // namespace ranksweep
