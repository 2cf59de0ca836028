#pragma once

#include <set>

#include "analysis/tune/search.hpp"

namespace ranksweep {

/// Each candidate's latency at each size, from the trials so far. A `size` is an index into the
/// problem's sizes.
class TimingTable {
 public:
  struct Entry {
    /// Comparable with the others at its size.
    double us;
    Effort effort;
    /// How many confirming launches `us` rests on.
    std::size_t launches = 0;
  };

  explicit TimingTable(const TuningProblem& problem);

  void add(std::size_t size, const Trial& trial, const std::vector<Timing>& timings, Effort effort);
  /// A candidate that breaks at one size is trusted at none. Returns whether it did.
  bool note_breakage(std::size_t candidate, const Timing& timing, std::int64_t size);

  bool can_run(std::size_t candidate, std::size_t size) const;
  /// Absent where it has only been screened.
  std::optional<Check> check(std::size_t candidate, std::size_t size) const;
  /// Whether a candidate that can run has passed its check.
  bool has_checked(std::size_t size) const;
  /// Whether the candidate can run, and is not known to be unchecked where another one is checked.
  bool is_eligible(std::size_t candidate, std::size_t size) const;
  /// Null where it was not measured.
  const Entry* entry(std::size_t candidate, std::size_t size) const;
  bool has_had(Effort effort, std::size_t candidate, std::size_t size) const;
  /// The latency as measured, or else estimated from the neighbouring sizes. Absent where the
  /// candidate is not eligible.
  std::optional<double> time(std::size_t candidate, std::size_t size) const;
  /// For each confirming launch that both had at all the sizes, the geometric mean over those.
  std::vector<double> speedups(std::size_t candidate, std::size_t over,
                               std::span<const std::size_t> sizes) const;
  /// The first candidate of its variant.
  std::size_t default_of(std::size_t candidate) const { return defaults_[candidate]; }
  const std::map<std::size_t, LostCandidate>& lost() const { return lost_; }
  /// The names of the candidates that the ranks skipped, by the reason.
  const std::map<std::string, std::set<std::string>>& skipped() const { return skipped_; }

 private:
  using TimeByCandidate = std::map<std::size_t, double>;

  void add_times(std::size_t size, const std::map<std::size_t, Entry>& fresh);

  const TuningProblem& problem_;
  /// By candidate, and then by size.
  std::vector<std::map<std::size_t, Entry>> entries_;
  std::vector<std::size_t> defaults_;
  /// By size.
  std::vector<std::map<std::size_t, Check>> checks_;
  std::vector<std::vector<TimeByCandidate>> confirming_launches_;
  /// The candidates and sizes that gave no time.
  std::set<std::pair<std::size_t, std::size_t>> barred_;
  std::map<std::size_t, LostCandidate> lost_;
  std::map<std::string, std::set<std::string>> skipped_;
};

}  // namespace ranksweep
