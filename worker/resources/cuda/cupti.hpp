#pragma once

#include <cupti.h>

#include <functional>

#include "core/results.hpp"

namespace ranksweep {

/// Traces the kernels, copies and memsets that the GPU runs.
class Cupti {
 public:
  /// Throws if it cannot be opened, or a profiler holds it.
  Cupti();
  Cupti(const Cupti&) = delete;
  Cupti& operator=(const Cupti&) = delete;
  ~Cupti();

  /// Empty if the trace has gaps.
  Metrics trace(const std::function<void()>& calls);

 private:
  CUpti_SubscriberHandle subscriber_ = nullptr;
};

}  // namespace ranksweep
