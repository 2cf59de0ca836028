#pragma once

#include <functional>
#include <span>

#include "analysis/tune/bands.hpp"
#include "analysis/tune/tuning.hpp"
#include "core/variant_id.hpp"

// Finds the rules of one subject. It starts no rank, and the same timings always lead it the same
// way.
namespace ranksweep {

struct Candidate {
  VariantId id;
  Params config;
  /// By size.
  std::vector<bool> runs_at;

  /// As in a `TuningRule`.
  std::string name() const { return id.text(); }
  std::string variant() const { return VariantId{.name = id.name, .label = id.label}.text(); }
};

struct TuningProblem {
  TuningSubject subject;
  /// Rising.
  std::vector<std::int64_t> sizes;
  /// The first is the reference, and the first of each variant has its defaults.
  std::vector<Candidate> candidates;
  /// Whether sizes between those can run too.
  bool takes_any_size = true;
  std::size_t most_rules = 5;
};

/// Candidates that are sampled in turn at one size.
struct Trial {
  std::int64_t size;
  std::vector<std::size_t> candidates;
};

/// A few samples without a check; a check whose times are not used; a case with both; the same in
/// several launches.
enum class Effort { screen, check, race, confirm };

struct TrialRunner {
  /// `purpose` is for a line of progress.
  std::function<TrialTimings(const std::vector<Trial>&, Effort, const std::string& purpose)> run;
  /// From then on, the search does only what it must.
  std::function<bool()> is_late = [] { return false; };
  /// Whether the candidate's `skip_if` accepts the sizes of a range, as far as can be told.
  std::function<bool(std::size_t candidate, SizeRange)> accepts = [](auto...) { return true; };
};

/// Adds the problem's rules, curves, losses and notes. False if lateness has cut it short.
bool search_rules(const TuningProblem& problem, const TrialRunner& runner, Tuning& tuning);

/// From the rows of one trial.
std::vector<Timing> timings_of(std::span<const Row> rows);

}  // namespace ranksweep
