#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/results.hpp"

// The figures of a row that follow from its samples.
namespace ranksweep {

struct SummaryOptions {
  /// The entry of latency_us that rates are based on.
  std::string statistic = "median";
  /// Besides 0.2 and 0.8.
  std::vector<double> quantiles;
};

std::vector<double> pooled_samples(std::span<const LaunchSamples> launches);
std::vector<double> launch_medians(std::span<const LaunchSamples> launches);

/// "p20", "p99.9"
std::string quantile_name(double fraction);

/// The rates that `work` gives when it takes `latency_us`.
Metrics rates(const Work& work, double latency_us);

/// The warning of a row that some launch skipped after others had measured it.
constexpr const char* skipped_later = "skipped_later";

/// Whether the row still needs its launch number `launch`, counted from 0. It needs none after one
/// that went wrong or was skipped, since a gap would undo the pairing of launches.
bool lacks_launch(const Row& row, std::size_t launch);

/// Adds what one more launch found to `row`, and works out its figures afresh. After good
/// launches, a skip leaves the row `ok` with a warning, a fault or a hang leaves it the figures
/// that it has, and a wrong answer leaves it none.
void add_launch(Row& row, Row launch, const SummaryOptions& options);

}  // namespace ranksweep
