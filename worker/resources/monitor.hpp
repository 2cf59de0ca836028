#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/results.hpp"
#include "kernels/machine.hpp"

namespace ranksweep {

/// Metrics and warnings for a row. A probe that cannot be read gives none.
struct Telemetry {
  Metrics metrics;
  std::vector<Warning> warnings;
};

/// Looks at a rank's device from outside the timed region.
class Monitor {
 public:
  virtual ~Monitor() = default;

  /// Runs `calls`, which waits for the device: device_busy_us and kernels_per_call, in total.
  virtual Telemetry trace(const std::function<void()>& calls) = 0;
  /// Clocks, temperature, and what disturbs the device.
  virtual Telemetry health() = 0;

  /// Nested ranges for a profiler's timeline.
  virtual void begin_range(const std::string& name) = 0;
  virtual void end_range() = 0;
};

std::unique_ptr<Monitor> make_host_monitor();
/// `own_processes` is how many of this job's ranks use the GPU. CUPTI is opened only `for_tracing`.
std::unique_ptr<Monitor> make_cuda_monitor(const Gpu& gpu, int own_processes, bool for_tracing);

}  // namespace ranksweep
