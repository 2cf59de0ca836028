#include "analysis/tune/rules.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "core/pairing.hpp"

namespace ranksweep {
namespace {

/// A rule, before its values are worked out.
struct Choice {
  std::size_t candidate;
  SizeRange range;
};

class RuleWriter {
 public:
  RuleWriter(const TuningProblem& problem, const TimingTable& table, const SearchResult& found,
             const TrialRunner& runner, Tuning& tuning)
      : problem_(problem), table_(table), found_(found), runner_(runner), tuning_(tuning) {}

  void write() {
    for (const Choice& choice : choices()) tuning_.rules.push_back(rule_of(choice));
    note_faster_unchecked();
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
      if (!std::ranges::binary_search(found_.covered, size))
        bare.push_back(format_param(problem_.subject.axis, problem_.sizes[size]));
    }
    if (!bare.empty())
      note(found_.covered.empty() ? "no candidate ran" : "no candidate ran at " + join(bare));
  }

 private:
  std::size_t count() const { return problem_.candidates.size(); }
  std::size_t size_count() const { return problem_.sizes.size(); }

  /// The values between a measured size and the next.
  SizeRange interval_above(std::size_t size) const {
    return {problem_.sizes[size] + 1, problem_.sizes[size + 1] - 1};
  }

  /// Whether the candidate runs, and is as checked as any, in that part of the interval.
  bool can_cover(std::size_t candidate, std::size_t size, SizeRange part) const {
    const auto lacks_check = [&](std::size_t end) {
      return table_.check(candidate, end) == Check::unchecked && table_.has_checked(end);
    };
    const auto [from, to] = interval_above(size);
    const auto& unfit = found_.unfit_between;
    return !lacks_check(size) && !lacks_check(size + 1) &&
           unfit.lower_bound({candidate, from}) == unfit.upper_bound({candidate, to}) &&
           runner_.accepts(candidate, part);
  }

  bool loses_to_reference(std::size_t candidate, std::size_t size) const {
    const std::optional<double> reference = table_.time(0, size);
    return reference && table_.time(candidate, size) > *reference;
  }

  bool is_checked_wherever_it_runs(std::size_t candidate) const {
    for (std::size_t size = 0; size < size_count(); ++size) {
      if (table_.can_run(candidate, size) && !table_.check(candidate, size)) return false;
    }
    return true;
  }

  /// Who takes a part of an interval that its band's candidate cannot have. No launch has confirmed
  /// this choice, so only a gross gain displaces the reference, and only by a variant's default.
  std::optional<std::size_t> stand_in(std::size_t size, SizeRange part) const {
    std::multimap<double, std::size_t> ranking;
    for (std::size_t own = 0; own < count(); ++own) {
      const std::optional<double> below = table_.time(own, size);
      const std::optional<double> above = table_.time(own, size + 1);
      if (below && above && table_.default_of(own) == own && is_checked_wherever_it_runs(own))
        ranking.emplace(std::sqrt(*below * *above) * (own == 0 ? 1 : gross_ratio), own);
    }
    for (const auto& [cost, own] : ranking) {
      if (can_cover(own, size, part)) return own;
    }
    return std::nullopt;
  }

  /// An export cannot call `skip_if`, so a candidate that refuses any size between two measured
  /// ones has none of them. They go to a stand-in, or else have no rule.
  std::vector<Choice> choices() {
    std::vector<Choice> all;
    const auto add = [&](std::size_t candidate, SizeRange range) {
      if (all.empty() || all.back().candidate != candidate || all.back().range.to + 1 != range.from)
        all.push_back({candidate, range});
      all.back().range.to = range.to;
    };
    std::set<std::string> refusing;
    const auto add_above = [&](std::size_t size, std::size_t own, std::size_t other,
                               SizeRange part) {
      if (part.from > part.to) return;
      const bool covers = can_cover(own, size, part);
      // A crossover against a candidate that did not run says nothing of the reference.
      const bool won_by_default =
          own != other && !can_cover(other, size, interval_above(size)) &&
          (loses_to_reference(own, size) || loses_to_reference(own, size + 1));
      if (covers && !won_by_default) return add(own, part);
      if (!covers) refusing.insert(problem_.candidates[own].name());
      if (const auto found = stand_in(size, part)) add(*found, part);
    };
    for (std::size_t i = 0; i < found_.bands.size(); ++i) {
      for (const std::size_t size : found_.sizes_in(found_.bands[i])) {
        const std::size_t own = found_.bands[i].candidate;
        add(own, {problem_.sizes[size], problem_.sizes[size]});
        if (!std::ranges::binary_search(found_.covered, size + 1)) continue;
        const auto [from, to] = interval_above(size);
        const bool is_last = size == found_.sizes_in(found_.bands[i]).back();
        const std::size_t next = is_last ? found_.bands[i + 1].candidate : own;
        add_above(size, own, next, {from, std::min(to, found_.ends[i])});
        if (is_last) add_above(size, next, own, {found_.ends[i] + 1, to});
      }
    }
    for (const std::string& name : refusing) {
      note(name +
           " skips some sizes between the measured ones, or is unchecked there, so its rules end "
           "at those; give --set the sizes that you use");
    }
    return all;
  }

  TuningRule rule_of(const Choice& choice) const {
    const Candidate& chosen = problem_.candidates[choice.candidate];
    TuningRule rule{problem_.subject, choice.range.from, choice.range.to,
                    chosen.variant(), chosen.config,     chosen.name()};
    const std::vector<std::int64_t>& values = problem_.sizes;
    const auto first = std::size_t(std::ranges::lower_bound(values, rule.from) - values.begin());
    std::vector<std::size_t> sizes;
    for (std::size_t size = first; size < size_count() && values[size] <= rule.to; ++size) {
      sizes.push_back(size);
      for (std::size_t other = 0; other < count(); ++other) {
        if (!table_.has_had(Effort::measure, other, size) || !table_.is_eligible(other, size))
          continue;
        const double ratio =
            table_.entry(choice.candidate, size)->us / table_.entry(other, size)->us;
        rule.gives_away = std::max(rule.gives_away, ratio - 1);
      }
    }
    // It lies between two measured sizes, and those speak for it.
    if (sizes.empty()) sizes = {first - 1, first};
    if (const auto speedups = table_.speedups(choice.candidate, 0, sizes); !speedups.empty()) {
      rule.speedup = estimate_geometric_mean(speedups).value;
      rule.over = problem_.candidates.front().name();
    }
    if (found_.nccl_nodes.size() == 1) rule.nccl_nodes = *found_.nccl_nodes.begin();
    const auto has_passed = [&](std::size_t size) {
      return table_.check(choice.candidate, size) == Check::passed;
    };
    rule.check = std::ranges::all_of(sizes, has_passed) ? Check::passed : Check::unchecked;
    return rule;
  }

  void note(const std::string& text) {
    tuning_.notes.push_back(fmt::format("{}: {}", problem_.subject.title(), text));
  }

  void note_faster_unchecked() {
    std::set<std::string> names;
    for (const Band& band : found_.bands) {
      for (const std::size_t size : found_.sizes_in(band)) {
        for (std::size_t own = 0; own < count(); ++own) {
          if (table_.can_run(own, size) && !table_.is_eligible(own, size) &&
              table_.has_had(Effort::measure, own, size) &&
              table_.entry(own, size)->us < table_.entry(band.candidate, size)->us)
            names.insert(problem_.candidates[own].name());
        }
      }
    }
    if (!names.empty())
      note("faster at some sizes, but left out as unchecked: " +
           join({names.begin(), names.end()}));
  }

  const TuningProblem& problem_;
  const TimingTable& table_;
  const SearchResult& found_;
  const TrialRunner& runner_;
  Tuning& tuning_;
};

}  // namespace

void add_rules(const TuningProblem& problem, const TimingTable& table, const SearchResult& found,
               const TrialRunner& runner, Tuning& tuning) {
  RuleWriter(problem, table, found, runner, tuning).write();
}

}  // namespace ranksweep
