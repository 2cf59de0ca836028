// The toolkit may lack nvml.h, so the few constants and prototypes are spelled out here.
#include "worker/resources/cuda/nvml.hpp"

#include <array>

#include "core/errors.hpp"
#include "core/text.hpp"
#include "core/warnings.hpp"

namespace ranksweep {
namespace {

constexpr int sm_clock = 1;
constexpr int memory_clock = 2;
constexpr int die_sensor = 0;

/// The other reasons, such as being idle, are no throttling.
std::vector<std::string> throttle_causes(unsigned long long reasons) {
  constexpr std::array<std::pair<unsigned, const char*>, 5> causes{{{0x4, "the power cap"},
                                                                    {0x8, "a hardware slowdown"},
                                                                    {0x20, "heat"},
                                                                    {0x40, "severe heat"},
                                                                    {0x80, "the power brake"}}};
  std::vector<std::string> found;
  for (const auto& [bit, cause] : causes) {
    if ((reasons & bit) != 0) found.emplace_back(cause);
  }
  return found;
}

std::string slice_name(std::string_view uuid) {
  return fmt::format("MIG-{}-{}-{}-{}-{}", uuid.substr(0, 8), uuid.substr(8, 4), uuid.substr(12, 4),
                     uuid.substr(16, 4), uuid.substr(20));
}

}  // namespace

Nvml::Nvml(const Gpu& gpu) {
  // By address, since NVML's indices ignore CUDA_VISIBLE_DEVICES.
  if (library_.require<int()>("nvmlInit_v2")() != 0 ||
      library_.require<int(const char*, void**)>("nvmlDeviceGetHandleByPciBusId_v2")(
          gpu.pci_address.c_str(), &device_) != 0) {
    throw Error("NVML does not know the GPU at {}", gpu.pci_address);
  }
  // The device's list of processes has the tenants of all its slices.
  unsigned is_sliced = 0;
  unsigned after_reset = 0;
  if (!ask("nvmlDeviceGetMigMode", device_, &is_sliced, &after_reset) || is_sliced == 0) {
    own_part_ = device_;
  } else if (!ask("nvmlDeviceGetHandleByUUID", slice_name(gpu.uuid).c_str(), &own_part_)) {
    own_part_ = nullptr;
  }
}

Telemetry Nvml::read(int own_processes) const {
  Telemetry telemetry;
  unsigned value = 0;
  if (ask("nvmlDeviceGetClockInfo", device_, sm_clock, &value))
    telemetry.metrics[metric::sm_clock.name] = value;
  if (ask("nvmlDeviceGetClockInfo", device_, memory_clock, &value)) {
    telemetry.metrics[metric::memory_clock.name] = value;
  }
  if (ask("nvmlDeviceGetTemperature", device_, die_sensor, &value))
    telemetry.metrics[metric::temperature.name] = value;

  unsigned long long reasons = 0;
  if (!ask("nvmlDeviceGetCurrentClocksEventReasons", device_, &reasons)) {
    ask("nvmlDeviceGetCurrentClocksThrottleReasons", device_, &reasons);
  }
  if (const auto causes = throttle_causes(reasons); !causes.empty()) {
    telemetry.warnings.push_back(
        make_warning("throttled", "the GPU's clock was held down by " + join(causes, " and ")));
  }

  // Entries have 24 bytes, but some drivers wrote more. They are only counted: in a container
  // the process ids are the host's.
  unsigned processes = 256;
  std::vector<std::array<std::uint64_t, 8>> entries(processes);
  if (own_part_ != nullptr &&
      ask("nvmlDeviceGetComputeRunningProcesses_v3", own_part_, &processes, entries.data()) &&
      static_cast<int>(processes) > own_processes) {
    telemetry.warnings.push_back(make_warning("gpu_shared", "another process uses the GPU",
                                              "find it with nvidia-smi and wait for it"));
  }
  return telemetry;
}

}  // namespace ranksweep
