#pragma once

#include <string>

#include "kernels/shared_library.hpp"
#include "worker/resources/monitor.hpp"

namespace ranksweep {

/// One GPU, as the driver's management library sees it.
class Nvml {
 public:
  /// Throws if it cannot be opened.
  explicit Nvml(const Gpu& gpu);

  Telemetry read(int own_processes) const;

 private:
  /// Calls `name(args...)`. False if the function is missing or fails.
  template <typename... Args>
  bool ask(const char* name, Args... args) const {
    auto* function = library_.find<int(Args...)>(name);
    return function != nullptr && function(args...) == 0;
  }

  SharedLibrary library_{"libnvidia-ml.so.1", "it comes with the driver"};
  void* device_ = nullptr;
  /// The device, or under MIG this rank's slice of it. Null if that is not found.
  void* own_part_ = nullptr;
};

}  // namespace ranksweep
