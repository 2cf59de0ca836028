#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include <ranksweep/connection.hpp>
#include <ranksweep/step.hpp>
#include <ranksweep/work.hpp>

namespace ranksweep {

/// What rank 0 knows once a variant has been timed.
struct Measured {
  /// The median, for one operation.
  double latency_us;
  /// What a buffer holds after a replay.
  std::function<std::vector<double>(Buffer)> values;
};

/// What a set-up returns.
struct Workload {
  /// Records one call. It runs once: the worker repeats, times and synchronises.
  std::function<void(Step&)> run;
  /// Of one operation. Where ranks differ, the busiest counts.
  Work work = {};
  /// How many operations (layers, say) one call holds. Times are reported for one.
  int operations = 1;
  /// Restores the persistent buffers that calls change. It runs, untimed, before each replay.
  std::function<void(Step&)> reset = {};
  /// The most calls that may follow each other without a reset; 0 for any number.
  int max_batch = 0;
  /// Further values for the row's `metrics`.
  std::function<std::map<std::string, double>(const Measured&)> metrics = {};
  /// In graph mode, these run just before and after the capture.
  NativeHook before_capture = {};
  NativeHook after_capture = {};
  /// On all ranks, once the buffers exist and before the first call. It may communicate and throw.
  ConnectionHook connect = {};
  /// On all ranks, after the last call of any; not if `connect` failed on one.
  ConnectionHook disconnect = {};
};

}  // namespace ranksweep
