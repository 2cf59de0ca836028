#include "core/pairing.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "core/statistics.hpp"
#include "core/summary.hpp"

namespace ranksweep {
namespace {

/// Of calling one of a case's equal variants slower. It is far below 5% because a sweep looks again
/// after each further launch, and each look is another chance.
constexpr double false_lead_rate = 0.01;
/// An unproven lead above this is a lack of evidence, and no tie.
constexpr double widest_tie = 1.2;

using Launches = std::span<const Measurement>;

/// Ratios and logarithms need times above 0.
bool has_usable_samples(const Row& row) {
  const auto is_usable = [](const Measurement& launch) {
    return !launch.samples_us.empty() && std::ranges::min(launch.samples_us) > 0;
  };
  return row.status != Status::wrong && !row.launches.empty() &&
         std::ranges::all_of(row.launches, is_usable);
}

/// Where there are too few values for order statistics, the interval is Student's.
Estimate median_of_few_or_many(const std::vector<double>& values) {
  Estimate estimate = estimate_median(values);
  if (!estimate.interval) estimate.interval = estimate_geometric_mean(values).interval;
  return estimate;
}

/// The passes of a row's only launch, each as if it were a launch.
std::vector<Measurement> passes_of(const Row& row) {
  std::vector<Measurement> passes;
  auto next = row.launches.front().samples_us.begin();
  for (const std::size_t count : row.launches.front().passes) {
    passes.emplace_back().samples_us.assign(next, next + std::ptrdiff_t(count));
    next += std::ptrdiff_t(count);
  }
  return passes;
}

std::optional<Interval> median_interval(const Row& row) {
  const std::vector<double> medians =
      row.launches.size() > 1 ? launch_medians(row.launches) : launch_medians(passes_of(row));
  if (medians.size() < fewest_launches)
    return median_of_few_or_many(pooled_samples(row.launches)).interval;
  const Interval interval = *estimate_geometric_mean(medians).interval;
  // The row's median is that of all samples, which one long launch can pull aside.
  const double pooled = median(pooled_samples(row.launches));
  return Interval{std::min(interval.low, pooled), std::max(interval.high, pooled)};
}

Estimate ratio_of_samples(Launches numerators, Launches denominators) {
  std::vector<double> above = pooled_samples(numerators);
  const std::vector<double> below = pooled_samples(denominators);
  const auto count = [](const Measurement& launch) { return launch.samples_us.size(); };
  if (std::ranges::equal(numerators, denominators, {}, count, count)) {
    std::ranges::transform(above, below, above.begin(), std::divides<>());
    return median_of_few_or_many(above);
  }
  // A row that was run again on its own shares no rounds with the others.
  const Estimate top = median_of_few_or_many(above);
  const Estimate bottom = median_of_few_or_many(below);
  Estimate ratio{top.value / bottom.value};
  if (top.interval && bottom.interval) {
    ratio.interval = Interval{top.interval->low / bottom.interval->high,
                              top.interval->high / bottom.interval->low};
  }
  return ratio;
}

/// How many times faster one row is than another.
struct Lead : Estimate {
  /// Its value in each launch or pass. Empty where there are too few for a test.
  std::vector<double> repeats = {};
  bool is_across_launches = false;

  bool is_proven(std::size_t variants) const {
    if (is_across_launches) return proves_lead(repeats, variants);
    if (!repeats.empty()) return std::ranges::min(repeats) > gross_ratio;
    return interval && interval->low > gross_ratio;
  }
};

Lead speed_over_repeats(Launches own, Launches others, bool share_rounds) {
  std::vector<double> ratios(std::min(own.size(), others.size()));
  for (std::size_t i = 0; i < ratios.size(); ++i) {
    const std::vector<double>& times = own[i].samples_us;
    const std::vector<double>& other_times = others[i].samples_us;
    ratios[i] = share_rounds && times.size() == other_times.size()
                    ? estimate_paired_ratio(other_times, times).value
                    : median(other_times) / median(times);
  }
  return {estimate_geometric_mean(ratios), ratios};
}

Lead speed_over(const Row& row, const Row& other) {
  const bool share_rounds = !row.is_alone && !other.is_alone;
  const std::size_t shared = std::min(row.launches.size(), other.launches.size());
  if (shared >= fewest_launches) {
    Lead lead = speed_over_repeats(row.launches, other.launches, share_rounds);
    lead.is_across_launches = true;
    return lead;
  }
  if (std::min(row.launches[0].passes.size(), other.launches[0].passes.size()) >= fewest_launches)
    return speed_over_repeats(passes_of(row), passes_of(other), share_rounds);

  const Estimate ratio = ratio_of_samples(Launches(other.launches).first(shared),
                                          Launches(row.launches).first(shared));
  // Samples that were taken at different times say nothing of the drift between them.
  return {share_rounds ? ratio : Estimate{ratio.value}};
}

/// Where a row was skipped early, the launches that both have may be unlike the other's later ones.
/// All samples then set the order, and nothing is proven.
Lead lead_over(const Row& row, const Row& other) {
  const auto [fewer, more] = std::minmax({repeats_of(row), repeats_of(other)});
  if (fewer == more || fewer >= fewest_launches) return speed_over(row, other);
  return {{median(pooled_samples(other.launches)) / median(pooled_samples(row.launches))}};
}

/// Paired ratios need not agree around a circle where a launch was disturbed. So all rows are also
/// measured against the one with the shortest launches, which a disturbed row is not.
void set_standings(const std::vector<Row*>& ranked) {
  const Row* anchor = std::ranges::min(ranked, {}, [](const Row* row) {
    return estimate_geometric_mean(launch_medians(row->launches)).value;
  });
  Row* leader =
      std::ranges::max(ranked, {}, [&](const Row* row) { return lead_over(*row, *anchor).value; });
  leader->standing = Standing::fastest;
  for (Row* other : ranked) {
    if (other == leader) continue;
    const Lead lead = lead_over(*leader, *other);
    const Lead of_anchor = anchor == leader ? lead : lead_over(*anchor, *other);
    if (lead.is_proven(ranked.size()) || of_anchor.is_proven(ranked.size())) {
      other->standing = Standing::slower;
    } else if (std::max(lead.value, of_anchor.value) > widest_tie) {
      other->standing = Standing::behind;
      if (leader->standing == Standing::fastest) leader->standing = Standing::ahead;
    } else {
      other->standing = leader->standing = Standing::tied;
    }
  }
}

/// Null unless the library has several sound variants in the case.
const Row* best_of_library(std::span<const Row> rows) {
  std::vector<const Row*> own;
  for (const Row& row : rows) {
    if (row.variant.is_library && has_usable_samples(row)) own.push_back(&row);
  }
  own = ranked_among(std::move(own));
  const auto is_slower = [](const Row* a, const Row* b) { return speed_over(*b, *a).value > 1; };
  return own.size() > 1 ? std::ranges::max(own, is_slower) : nullptr;
}

}  // namespace

std::vector<std::optional<double>> launch_speedups(const Row& row, const Row& reference) {
  std::vector<std::optional<double>> ratios(row.launches.size());
  if (row.is_alone || reference.is_alone) return ratios;
  for (std::size_t i = 0; i < std::min(ratios.size(), reference.launches.size()); ++i) {
    const std::vector<double>& times = row.launches[i].samples_us;
    const std::vector<double>& reference_times = reference.launches[i].samples_us;
    if (times.size() == reference_times.size() && !times.empty() && std::ranges::min(times) > 0)
      ratios[i] = estimate_paired_ratio(reference_times, times).value;
  }
  return ratios;
}

bool proves_lead(std::span<const double> speedups, std::size_t variants) {
  if (std::ranges::min(speedups) > gross_ratio) return true;
  if (speedups.size() < fewest_launches) return false;
  // Any two of the variants could have come out first and last.
  const double pairs = std::max(1.0, static_cast<double>(variants * (variants - 1)) / 2);
  return estimate_geometric_mean(speedups, 1 - false_lead_rate / pairs).interval->low > 1;
}

bool is_winner_open(std::span<const Row> rows, double precision) {
  std::vector<const Row*> running;
  for (const Row& row : rows) {
    if (row.standing && row.standing != Standing::slower) running.push_back(&row);
  }
  if (running.size() < 2) return false;
  return std::ranges::any_of(std::span(running).subspan(1), [&](const Row* row) {
    const std::optional<Interval> ratio = lead_over(*row, *running.front()).interval;
    return !ratio || ratio->low < 1 - precision || ratio->high > 1 + precision;
  });
}

std::optional<Speedup> paired_speedup(const Row& row, const Row& reference) {
  if (!has_usable_samples(row) || !has_usable_samples(reference)) return std::nullopt;
  const Lead ratio = speed_over(row, reference);
  Speedup speedup{reference.variant.text(), ratio.value};
  // A row's intervals are all across launches, or all within one.
  if (ratio.interval && ratio.is_across_launches == (row.launches.size() >= fewest_launches)) {
    speedup.low = ratio.interval->low;
    speedup.high = ratio.interval->high;
  }
  return speedup;
}

std::vector<const Row*> ranked_among(std::vector<const Row*> rows) {
  std::erase_if(rows, [](const Row* row) { return row->status != Status::ok || row->is_part; });
  std::set<std::string> variants;
  for (const Row* row : rows) variants.insert(row->variant.text());
  std::erase_if(rows, [&](const Row* row) {
    VariantId original = row->variant;
    return std::exchange(original.copy, 1) > 1 && variants.contains(original.text());
  });
  return rows;
}

void rank_variants(std::span<Row> rows) {
  std::map<std::string, std::vector<const Row*>> contests;
  for (Row& row : rows) {
    // The launches of an imported row, which has no median, are separate runs of another tool.
    if (!row.latency_us.contains("median") || !has_usable_samples(row)) continue;
    row.median_interval_us = median_interval(row);
    if (row.median_interval_us && !std::isfinite(row.median_interval_us->high)) {
      row.median_interval_us.reset();
    }
    row.standing.reset();
    if (row.check == Check::passed) contests[case_identity(row)].push_back(&row);
  }
  for (const auto& [identity, checked] : contests) {
    std::vector<Row*> ranked;
    for (const Row* other : ranked_among(checked))
      ranked.push_back(rows.data() + (other - rows.data()));
    if (ranked.size() > 1) set_standings(ranked);
  }
}

void compare_variants(std::span<Row> rows) {
  const auto reference = std::ranges::find(rows, false, &Row::is_part);
  const Row* library = best_of_library(rows);
  for (Row& row : rows) {
    const bool is_compared = !row.is_part && &row != &*reference;
    row.speedup = is_compared ? paired_speedup(row, *reference) : std::nullopt;
    const bool is_challenger = library != nullptr && !row.is_part && !row.variant.is_library;
    row.speedup_over_library = is_challenger ? paired_speedup(row, *library) : std::nullopt;
    row.median_interval_us.reset();
    row.standing.reset();
  }
  rank_variants(rows);
}

void set_hidden_fractions(std::span<Row> rows) {
  std::vector<const Row*> parts;
  for (Row& row : rows) {
    if (row.is_part && row.variant.copy == 1) parts.push_back(&row);
  }
  if (parts.size() < 2) return;
  const bool are_timed =
      std::ranges::all_of(parts, [](const Row* part) { return has_usable_samples(*part); });
  for (Row& row : rows) {
    row.metrics.erase(metric::hidden.name);
    if (row.is_part || !are_timed || !has_usable_samples(row)) continue;
    // In units of this row's time, from paired samples.
    double in_turn = 0;
    double longest = 0;
    for (const Row* part : parts) {
      const double share = speed_over(row, *part).value;
      in_turn += share;
      longest = std::max(longest, share);
    }
    row.metrics[metric::hidden.name] = (in_turn - 1) / (in_turn - longest);
  }
}

}  // namespace ranksweep
