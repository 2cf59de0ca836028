#pragma once

#include <optional>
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

std::vector<double> pooled_samples(const Row& row);

/// "p20", "p99.9"
std::string quantile_name(double fraction);

/// The rates that `work` gives when it takes `latency_us`.
Metrics rates(const Work& work, double latency_us);

/// Adds what one more launch found to `row`, and works out its figures afresh. A launch that
/// went wrong decides the status, and the row then has no figures.
void add_launch(Row& row, Row launch, const SummaryOptions& options);

}  // namespace ranksweep
