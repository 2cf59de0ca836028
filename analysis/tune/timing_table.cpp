#include "analysis/tune/timing_table.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "core/pairing.hpp"
#include "core/summary.hpp"

namespace ranksweep {

std::vector<Timing> timings_of(std::span<const Row> rows) {
  const auto median_of = [](const Row& row) {
    return row.status == Status::ok ? median(pooled_samples(row.launches)) : HUGE_VAL;
  };
  // The fastest, since the close calls are those with it.
  const Row& anchor = *std::ranges::min_element(rows, {}, median_of);
  std::vector<Timing> timings;
  for (const Row& row : rows) {
    Timing& timing = timings.emplace_back(Timing{row.status, row.check, row.message});
    timing.nccl_nodes = row.nccl_nodes;
    const std::vector<std::optional<double>> slowdowns = launch_speedups(anchor, row);
    for (std::size_t i = 0; row.status == Status::ok && i < row.launches.size(); ++i) {
      const double us = i < slowdowns.size() && slowdowns[i]
                            ? median(anchor.launches[i].samples_us) * *slowdowns[i]
                            : median(row.launches[i].samples_us);
      // A call may be too short for the clock, and the search takes logarithms.
      timing.latency_us.push_back(std::max(us, 1e-6));
    }
  }
  return timings;
}

TimingTable::TimingTable(const TuningProblem& problem)
    : problem_(problem), entries_(problem.candidates.size()) {
  std::map<std::string, std::size_t> firsts;
  for (const Candidate& candidate : problem.candidates)
    defaults_.push_back(firsts.emplace(candidate.variant(), defaults_.size()).first->second);
}

bool TimingTable::note_breakage(std::size_t candidate, const Timing& timing, std::int64_t size) {
  if (!is_broken(timing.status)) return false;
  const std::string& axis = problem_.subject.axis;
  const std::string where =
      axis.empty() ? "" : fmt::format("at {}: ", format_params({{axis, size}}));
  lost_.try_emplace(candidate,
                    LostCandidate{problem_.subject, problem_.candidates[candidate].name(),
                                  timing.status, where + timing.message});
  return true;
}

void TimingTable::add(std::size_t size, const Trial& trial, const std::vector<Timing>& timings,
                      Effort effort) {
  const bool any_checked = std::ranges::count(timings, Check::passed, &Timing::check) > 0;
  const bool has_reference = trial.candidates.front() == 0 && timings.front().status == Status::ok;
  std::map<std::size_t, Entry> fresh;
  for (std::size_t i = 0; i < timings.size(); ++i) {
    const Timing& timing = timings[i];
    const std::size_t candidate = trial.candidates[i];
    note_breakage(candidate, timing, trial.size);
    if (timing.status == Status::skipped)
      skipped_[timing.message].insert(problem_.candidates[candidate].name());
    const bool is_doubtful = any_checked && candidate != 0 && timing.check != Check::passed;
    if (timing.status != Status::ok || is_doubtful) bar(candidate, size);
    if (timing.status != Status::ok) continue;
    Entry& own =
        fresh[candidate] = {estimate_geometric_mean(timing.latency_us).value, effort, timing.check};
    const std::size_t shared =
        std::min(timing.latency_us.size(), timings.front().latency_us.size());
    for (std::size_t launch = 0; has_reference && launch < shared; ++launch)
      own.gains.push_back(timings.front().latency_us[launch] / timing.latency_us[launch]);
  }
  // The machine drifts between trials, so earlier times follow the fastest that was in both.
  double fastest = HUGE_VAL;
  double drift = 1;
  for (const auto& [candidate, own] : fresh) {
    if (entry(candidate, size) == nullptr || own.us >= fastest) continue;
    fastest = own.us;
    drift = own.us / entry(candidate, size)->us;
  }
  for (auto& by_size : entries_) {
    if (by_size.contains(size)) by_size.at(size).us *= drift;
  }
  for (auto& [candidate, own] : fresh) entries_[candidate][size] = std::move(own);
}

bool TimingTable::can_run(std::size_t candidate, std::size_t size) const {
  return problem_.candidates[candidate].runs_at[size] && !lost_.contains(candidate) &&
         !barred_.contains({candidate, size});
}

const TimingTable::Entry* TimingTable::entry(std::size_t candidate, std::size_t size) const {
  const auto found = entries_[candidate].find(size);
  return found == entries_[candidate].end() ? nullptr : &found->second;
}

bool TimingTable::has_had(Effort effort, std::size_t candidate, std::size_t size) const {
  return entry(candidate, size) != nullptr && entry(candidate, size)->effort >= effort;
}

std::optional<double> TimingTable::time(std::size_t candidate, std::size_t size) const {
  if (!can_run(candidate, size)) return std::nullopt;
  if (const Entry* own = entry(candidate, size)) return own->us;
  const auto above = entries_[candidate].upper_bound(size);
  if (above == entries_[candidate].begin() || above == entries_[candidate].end()) return {};
  const std::size_t low = std::prev(above)->first;
  const std::size_t high = above->first;
  const std::vector<std::int64_t>& sizes = problem_.sizes;
  const auto on_line = [&](std::size_t whose) {
    return std::lerp(entry(whose, low)->us, entry(whose, high)->us,
                     double(sizes[size] - sizes[low]) / double(sizes[high] - sizes[low]));
  };
  // Its variant's curve bends at the same caches and protocols, and was measured at every size.
  const std::size_t guide = default_of(candidate);
  const bool is_guided = entry(guide, low) && entry(guide, size) && entry(guide, high);
  return on_line(candidate) * (is_guided ? entry(guide, size)->us / on_line(guide) : 1);
}

}  // namespace ranksweep
