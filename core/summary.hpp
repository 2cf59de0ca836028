#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/results.hpp"

// How the launches of a row become its result.
namespace ranksweep {

struct SummaryOptions {
  /// The entry of latency_us that rates are based on.
  std::string statistic = "median";
  /// Besides 0.2 and 0.8.
  std::vector<double> quantiles;
};

std::vector<double> pooled_samples(std::span<const Measurement> launches);
std::vector<double> launch_medians(std::span<const Measurement> launches);

/// "p20", "p99.9"
std::string quantile_name(double fraction);

/// The rates that `work` gives when it takes `latency_us`.
Metrics rates(const Work& work, double latency_us);

/// Pools the samples, merges what the ranks observed, and derives the rates.
Summary summarize(std::span<const Measurement> launches, const SummaryOptions& options);

/// How many times the row has been set up and sampled: once in each launch, or in each pass.
std::size_t repeats_of(const Row& row);
/// "launch 3", or "pass 2": the one that the row would have next.
std::string next_repeat_name(const Row& row);

/// Whether the row has fewer than `wanted` repeats, and can have more. It has none after one that
/// went wrong or was skipped, since a gap would undo the pairing with other rows.
bool lacks_repeats(const Row& row, std::size_t wanted);

/// Adds a launch's report to `row`, and summarizes it afresh. The report of a pass extends the
/// row's launch. After good launches, a skip leaves the row `ok` with a warning, a fault or a hang
/// leaves it its summary, and a wrong answer leaves it none.
void add_launch(Row& row, LaunchReport report, const SummaryOptions& options);

/// Prepares a row from a file for further launches. A file holds the observations of all launches
/// merged, so each launch is given those, and they merge to the same again.
void restore_launches(Row& row);

}  // namespace ranksweep
