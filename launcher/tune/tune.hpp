#pragma once

#include <string>
#include <vector>

#include "analysis/tune/exports.hpp"
#include "analysis/tune/search.hpp"
#include "launcher/sweep/sweep.hpp"

namespace ranksweep {

struct Export {
  ExportKind kind;
  std::string path;

  /// "python=rules.py"
  static Export parse(const std::string& text);
};

struct TuneOptions {
  /// Every candidate at every size. Its `launches` are those that confirm a rule.
  SweepSpec spec;
  std::optional<std::string> json;
  std::optional<std::string> html;
  Renderer render = render_terminal;
  bool resume = false;
  bool dry_run = false;
  /// Empty: "bytes", or else the first axis that has several whole numbers.
  std::string axis;
  std::size_t most_rules = 5;
  std::optional<double> budget_seconds;
  std::vector<Export> exports;
};

/// Returns the exit status.
int run_tune(const TuneOptions& options);
void write_exports(const std::vector<Export>& exports, const Tuning& tuning);

/// A problem, and what it takes to run its trials.
struct PlannedProblem {
  TuningProblem problem;
  const SelectedBenchmark* benchmark;
  int job_size;
  Params axis_values;

  /// Narrows the selection of the whole sweep to these trials.
  Selection select(Selection whole, const std::vector<Trial>& trials) const;
  /// Whether the candidate would run at the sizes that stand for `range`. It starts no rank.
  bool accepts(std::size_t candidate, SizeRange range, const Selection& whole,
               const Executor& executor, Console& console) const;
};

/// Divides the sweep of `options.spec` into problems.
std::vector<PlannedProblem> problems_in(const Sweep& sweep, const TuneOptions& options);

}  // namespace ranksweep
