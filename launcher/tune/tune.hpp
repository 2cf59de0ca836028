#pragma once

#include <string>
#include <vector>

#include "analysis/tune/exports.hpp"
#include "analysis/tune/search.hpp"
#include "launcher/sweep/plan.hpp"

namespace ranksweep {

struct Export {
  ExportKind kind;
  std::string path;

  /// "python=rules.py"
  static Export parse(const std::string& text);
};

struct TuneOptions {
  /// Its `launches` are those that confirm.
  RunOptions run;
  /// Empty: "bytes", or else the first axis that has several whole numbers.
  std::string axis;
  std::size_t most_rules = 5;
  std::optional<double> budget_seconds;
  std::vector<Export> exports;
};

/// Returns the exit status.
int run_tune(TuneOptions options);
void write_exports(const std::vector<Export>& exports, const Tuning& tuning);

/// A problem, and what it takes to run its heats.
struct PlannedProblem {
  TuningProblem problem;
  const BenchmarkDefinition* benchmark;
  int job_size;
  Params axis_values;
};

/// From the plan of every candidate at every size.
std::vector<PlannedProblem> problems_in(const Plan& plan, const TuneOptions& options);

}  // namespace ranksweep
