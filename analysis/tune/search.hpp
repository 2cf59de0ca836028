#pragma once

#include <functional>
#include <span>

#include "analysis/tune/bands.hpp"
#include "analysis/tune/tuning.hpp"
#include "core/variant_id.hpp"

// Finds the rules of one subject. It starts no rank, and equal timings always give equal rules.
namespace ranksweep {

struct Candidate {
  VariantId id;
  Params config;
  /// For each size, whether the candidate can run there.
  std::vector<bool> runs_at;

  /// These match the fields `name` and `variant` of a `TuningRule`.
  std::string name() const { return id.text(); }
  std::string variant() const { return VariantId{.name = id.name, .label = id.label}.text(); }
};

struct TuningProblem {
  TuningSubject subject;
  /// In ascending order.
  std::vector<std::int64_t> sizes;
  /// The first is the reference, and the first of each variant has its defaults.
  std::vector<Candidate> candidates;
  /// Whether sizes between the listed ones can run too.
  bool takes_any_size = true;
  std::size_t most_rules = 5;
};

/// Candidates that are sampled in turn at one size.
struct Trial {
  std::int64_t size;
  std::vector<std::size_t> candidates;
};

/// How thoroughly a trial measures.
enum class Effort {
  /// A few samples, and no check.
  screen,
  /// The check alone: its times are not used.
  check,
  /// Samples and the check, in one launch.
  measure,
  /// Samples and the check, in several launches.
  confirm
};

struct TrialRunner {
  /// Measures the trials. `purpose` is shown in the progress line.
  std::function<TrialTimings(const std::vector<Trial>&, Effort, const std::string& purpose)> run;
  /// Whether the time budget has run out. The search then skips all optional trials.
  std::function<bool()> is_late = [] { return false; };
  /// Whether the candidate's `skip_if` accepts the sizes of a range, as far as can be told.
  std::function<bool(std::size_t candidate, SizeRange)> accepts = [](auto...) { return true; };
};

/// Adds the problem's rules, curves, broken candidates and notes to `tuning`. Returns false if the
/// time budget cut the search short.
bool search_rules(const TuningProblem& problem, const TrialRunner& runner, Tuning& tuning);

/// Returns the timing of each candidate, from the rows of one trial.
std::vector<Timing> timings_of(std::span<const Row> rows);

}  // namespace ranksweep
