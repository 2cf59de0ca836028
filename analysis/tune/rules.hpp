#pragma once

#include "analysis/tune/timing_table.hpp"

namespace ranksweep {

/// What a search has settled on.
struct SearchResult {
  /// The sizes at which some candidate can be chosen. Bands are ranges of this list.
  std::vector<std::size_t> covered;
  std::vector<Band> bands;
  /// The last value of the axis in each band.
  std::vector<std::int64_t> ends;
  /// The candidates that were skipped, or lacked a check, at values of the axis between the sizes.
  std::set<std::pair<std::size_t, std::int64_t>> unfit_between;
  /// More than one if a tuning was resumed on other hosts.
  std::set<int> nccl_nodes;

  std::span<const std::size_t> sizes_in(const Band& band) const {
    return std::span(covered).subspan(band.first, band.end - band.first);
  }
};

/// Adds the rules, curves, broken candidates and notes of a finished search to `tuning`.
void add_rules(const TuningProblem& problem, const TimingTable& table, const SearchResult& found,
               const TrialRunner& runner, Tuning& tuning);

}  // namespace ranksweep
