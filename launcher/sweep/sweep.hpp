#pragma once

#include "kernels/compiler.hpp"
#include "launcher/sweep/plan.hpp"

namespace ranksweep {

struct SweepOutcome {
  int exit_status = 0;
  /// Why the status is not 0, where the rows do not show it.
  std::string reason = {};
  /// The first job that could not start, or that ended with no row to blame.
  std::string job_error = {};
};

/// One run of a spec, from its plan to its results.
class Sweep {
 public:
  /// Makes the plan, and starts nothing. Throws if the spec cannot run on this executor.
  Sweep(SweepSpec spec, Executor& executor, Console& console);

  const SweepSpec& spec() const { return spec_; }
  const Plan& plan() const { return plan_; }
  /// Rows that a caller fills in before `run`, as from an earlier run, are not measured again.
  Results& results() { return results_; }
  const Results& results() const { return results_; }
  /// The files that the sweep reads, and whatever else among its settings may name one.
  std::vector<std::string> input_files() const;

  /// Checks that the cache can be written, and calls the `before_launch` hooks of the benchmarks
  /// that have rows left to measure.
  void prepare() const;
  /// Compiles the kernels and measures the rows. After an interrupt it returns with what it has.
  SweepOutcome run(const std::vector<RowSink*>& sinks = {});

 private:
  SweepSpec spec_;
  Executor& executor_;
  Console& console_;
  Plan plan_;
  Results results_;
  std::unique_ptr<Compiler> compiler_;
};

}  // namespace ranksweep
