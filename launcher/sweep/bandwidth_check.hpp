#pragma once

#include <set>

#include "core/min_bandwidths.hpp"
#include "launcher/output/console.hpp"

namespace ranksweep {

/// Holds the rows of one run to its minimum bandwidths.
class BandwidthCheck {
 public:
  explicit BandwidthCheck(const MinBandwidths& min_bandwidths) : min_bandwidths_(min_bandwidths) {}

  /// Gives the row the warning `below_floor`, or takes an outdated one away.
  void judge(Row& row);
  /// The same for the mean of each benchmark's reference at each world size.
  void judge_means(std::vector<Row>& rows);
  /// Says which minimum bandwidths held for no row, or for a size that was skipped. False if there
  /// are any.
  bool report_unused(Console& console) const;

 private:
  void note_size(const Row& row);

  const MinBandwidths& min_bandwidths_;
  std::set<std::int64_t> used_sizes_;
  /// The first variant of each benchmark.
  std::map<std::string, std::string> references_;
  /// Whether any row was measured, by the description of a minimum and a size that it holds for.
  std::map<std::string, bool> was_measured_;
  bool has_idle_mean_ = false;
};

}  // namespace ranksweep
