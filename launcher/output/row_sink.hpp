#pragma once

#include <cstddef>

namespace ranksweep {

/// The adjacent rows of one case, as indices into `Results::rows`.
struct CaseRows {
  std::size_t first = 0;
  std::size_t count = 0;

  std::size_t end() const { return first + count; }
};

/// Follows a running sweep, whose `Results` it reads. The calls come in the order below, and the
/// three in the middle repeat.
class RowSink {
 public:
  virtual ~RowSink() = default;

  /// The kernels are compiled, and the first job is about to start.
  virtual void begin() {}
  /// A launch has been added to the rows. `is_finished` says that no other will be.
  virtual void case_changed(CaseRows /*rows*/, bool /*is_finished*/) {}
  /// Called many times a second, and before a changed case is reported as ready.
  virtual void flush() {}
  /// Called once for each case that has an outcome, in the order of the plan.
  virtual void case_ready(CaseRows /*rows*/) {}
  /// No further job will run. The sink may still change rows, before the sweep is summed up.
  virtual void jobs_ended() {}
  /// The results are final. It is called after an error or an interrupt too.
  virtual void finish() {}
};

}  // namespace ranksweep
