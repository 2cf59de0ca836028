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
    : problem_(problem),
      entries_(problem.candidates.size()),
      checks_(problem.sizes.size()),
      confirming_launches_(problem.sizes.size()) {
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
  std::map<std::size_t, Entry> fresh;
  std::vector<TimeByCandidate> launches;
  for (std::size_t i = 0; i < timings.size(); ++i) {
    const Timing& timing = timings[i];
    const std::size_t candidate = trial.candidates[i];
    note_breakage(candidate, timing, trial.size);
    if (timing.status == Status::skipped)
      skipped_[timing.message].insert(problem_.candidates[candidate].name());
    if (timing.status != Status::ok) {
      barred_.emplace(candidate, size);
      continue;
    }
    if (effort != Effort::screen) checks_[size][candidate] = timing.check;
    if (effort == Effort::check) continue;
    const std::size_t count = effort == Effort::confirm ? timing.latency_us.size() : 0;
    fresh[candidate] = {estimate_geometric_mean(timing.latency_us).value, effort, count};
    launches.resize(std::max(launches.size(), count));
    for (std::size_t launch = 0; launch < count; ++launch)
      launches[launch][candidate] = timing.latency_us[launch];
  }
  std::ranges::move(launches, std::back_inserter(confirming_launches_[size]));
  add_times(size, fresh);
}

void TimingTable::add_times(std::size_t size, const std::map<std::size_t, Entry>& fresh) {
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
  // Confirming launches add up, and replace the times for which a candidate was chosen.
  for (const auto& [candidate, own] : fresh) {
    Entry& known = entries_[candidate][size];
    if (known.launches == 0) {
      known = own;
      continue;
    }
    known.launches += own.launches;
    known.us *= std::pow(own.us / known.us, double(own.launches) / double(known.launches));
  }
}

bool TimingTable::can_run(std::size_t candidate, std::size_t size) const {
  return problem_.candidates[candidate].runs_at[size] && !lost_.contains(candidate) &&
         !barred_.contains({candidate, size});
}

std::optional<Check> TimingTable::check(std::size_t candidate, std::size_t size) const {
  const auto found = checks_[size].find(candidate);
  return found == checks_[size].end() ? std::nullopt : std::optional(found->second);
}

bool TimingTable::has_checked(std::size_t size) const {
  return std::ranges::any_of(checks_[size], [&](const auto& own) {
    return own.second == Check::passed && can_run(own.first, size);
  });
}

bool TimingTable::is_eligible(std::size_t candidate, std::size_t size) const {
  return can_run(candidate, size) &&
         (check(candidate, size) != Check::unchecked || !has_checked(size));
}

const TimingTable::Entry* TimingTable::entry(std::size_t candidate, std::size_t size) const {
  const auto found = entries_[candidate].find(size);
  return found == entries_[candidate].end() ? nullptr : &found->second;
}

bool TimingTable::has_had(Effort effort, std::size_t candidate, std::size_t size) const {
  return entry(candidate, size) != nullptr && entry(candidate, size)->effort >= effort;
}

std::optional<double> TimingTable::time(std::size_t candidate, std::size_t size) const {
  if (!is_eligible(candidate, size)) return std::nullopt;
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

std::vector<double> TimingTable::speedups(std::size_t candidate, std::size_t over,
                                          std::span<const std::size_t> sizes) const {
  std::vector<std::vector<double>> by_launch;
  for (const std::size_t size : sizes) {
    std::size_t shared = 0;
    for (const TimeByCandidate& times : confirming_launches_[size]) {
      if (!times.contains(candidate) || !times.contains(over)) continue;
      if (shared == by_launch.size()) by_launch.emplace_back();
      by_launch[shared++].push_back(times.at(over) / times.at(candidate));
    }
  }
  std::vector<double> means;
  for (const std::vector<double>& by_size : by_launch) {
    if (by_size.size() == sizes.size()) means.push_back(estimate_geometric_mean(by_size).value);
  }
  return means;
}

}  // namespace ranksweep
