#pragma once

#include <string>

#include "kernels/shared_library.hpp"
#include "worker/resources/monitor.hpp"

namespace ranksweep {

/// One GPU, as the driver's management library sees it.
class Nvml {
 public:
  /// Throws if it cannot be opened.
  explicit Nvml(const std::string& pci_address);

  Telemetry read(int own_processes) const;

 private:
  /// Calls `name(device, args...)`. False if the function is missing or fails.
  template <typename... Args>
  bool ask(const char* name, Args... args) const {
    auto* function = library_.find<int(void*, Args...)>(name);
    return function != nullptr && function(device_, args...) == 0;
  }

  SharedLibrary library_{"libnvidia-ml.so.1", "it comes with the driver"};
  void* device_ = nullptr;
};

}  // namespace ranksweep
