// NVML. The CUDA toolkit ships no nvml.h, so its types and codes are spelled out here.

#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <deque>
#include <vector>

#include "tests/sim/device/call_log.hpp"
#include "tests/sim/device/memory.hpp"
#include "tests/sim/device/settings.hpp"

namespace {

enum Result {
  success,
  uninitialised,
  invalid_argument,
  not_supported,
  not_found = 6,
  insufficient_size = 7
};

// A card's handle covers all its MIG slices.
struct Handle {
  int gpu;
  int slices;
};
using Device = const Handle*;

Device make_handle(int gpu, int slices) {
  static auto* const handles = new std::deque<Handle>;
  return &handles->emplace_back(Handle{gpu, slices});
}

struct ProcessInfo {
  unsigned pid;
  std::uint64_t bytes;
  unsigned gpu_instance = ~0U;
  unsigned compute_instance = ~0U;
};

std::atomic<int> users = 0;

template <class T, class Reading>
int read_device(Device device, T* value, const Reading& reading) {
  if (users == 0) return uninitialised;
  if (device == nullptr || value == nullptr) return invalid_argument;
  sim::log_call("nvml");
  *value = reading(device->gpu);
  return success;
}

bool is_throttled(int gpu) { return gpu == sim::settings().throttled_gpu; }

}  // namespace

extern "C" {

int nvmlInit_v2() {
  ++users;
  return success;
}

int nvmlShutdown() {
  if (users == 0) return uninitialised;
  --users;
  return success;
}

// Finds GPUs that CUDA_VISIBLE_DEVICES hides, too.
int nvmlDeviceGetHandleByPciBusId_v2(const char* id, Device* device) {
  if (users == 0) return uninitialised;
  if (id == nullptr || device == nullptr) return invalid_argument;
  const auto& gpus = sim::settings().architectures;
  for (std::size_t gpu = 0; gpu < gpus.size(); ++gpu) {
    if (!std::string(id).ends_with(sim::pci_bus_id(static_cast<int>(gpu)))) continue;
    *device = make_handle(static_cast<int>(gpu), sim::settings().slices);
    return success;
  }
  return not_found;
}

int nvmlDeviceGetHandleByUUID(const char* uuid, Device* device) {
  if (users == 0) return uninitialised;
  if (uuid == nullptr || device == nullptr) return invalid_argument;
  const std::string kind = sim::settings().slices > 1 ? "MIG" : "GPU";
  for (int gpu = 0; gpu < std::ssize(sim::settings().architectures); ++gpu) {
    if (uuid != kind + sim::uuid_text(gpu)) continue;
    *device = make_handle(gpu, 1);
    return success;
  }
  return not_found;
}

int nvmlDeviceGetMigMode(Device device, unsigned* current, unsigned* pending) {
  const auto mode = [](int /*gpu*/) { return sim::settings().slices > 1 ? 1U : 0U; };
  const int result = read_device(device, current, mode);
  return result != success ? result : read_device(device, pending, mode);
}

int nvmlDeviceGetClockInfo(Device device, int clock, unsigned* megahertz) {
  constexpr int memory_clock = 2;
  return read_device(device, megahertz, [&](int gpu) {
    if (clock == memory_clock) return 2600U;
    return is_throttled(gpu) ? 990U : 1980U;
  });
}

int nvmlDeviceGetTemperature(Device device, int /*sensor*/, unsigned* celsius) {
  return read_device(device, celsius, [](int gpu) { return is_throttled(gpu) ? 90U : 40U; });
}

// A healthy GPU reports "idle", because a non-zero mask does not mean throttling.
int nvmlDeviceGetCurrentClocksEventReasons(Device device, unsigned long long* reasons) {
  constexpr unsigned idle = 0x1, software_thermal = 0x20;
  return read_device(device, reasons,
                     [&](int gpu) { return is_throttled(gpu) ? software_thermal : idle; });
}

int nvmlDeviceGetCurrentClocksThrottleReasons(Device device, unsigned long long* reasons) {
  return nvmlDeviceGetCurrentClocksEventReasons(device, reasons);
}

int nvmlDeviceGetComputeRunningProcesses_v3(Device device, unsigned* count, void* entries) {
  int gpu = 0;
  if (const int result = read_device(device, &gpu, [](int index) { return index; })) return result;
  if (count == nullptr) return invalid_argument;
  const unsigned room = entries != nullptr ? *count : 0;
  const int foreign = sim::settings().foreign_process_gpu;
  const bool has_foreign = foreign >= gpu && foreign < gpu + device->slices;
  // Each slice has a tenant.
  *count = static_cast<unsigned>(device->slices + (has_foreign ? 1 : 0));
  if (room < *count) return insufficient_size;
  auto* processes = static_cast<ProcessInfo*>(entries);
  processes[0] = {static_cast<unsigned>(getpid()), sim::allocated_bytes(gpu)};
  // Above the largest process id that Linux gives out.
  for (unsigned i = 1; i < *count; ++i) processes[i] = {(1U << 22) + i, std::uint64_t{1} << 30};
  return success;
}

// torch needs the rest to report that it is out of memory. The first version's entries end early.
int nvmlDeviceGetComputeRunningProcesses(Device device, unsigned* count, void* entries) {
  struct ShortProcessInfo {
    unsigned pid;
    std::uint64_t bytes;
  };
  std::vector<ProcessInfo> processes(count != nullptr && entries != nullptr ? *count : 0);
  const int result = nvmlDeviceGetComputeRunningProcesses_v3(device, count, processes.data());
  for (unsigned i = 0; result == success && i < *count; ++i) {
    static_cast<ShortProcessInfo*>(entries)[i] = {processes[i].pid, processes[i].bytes};
  }
  return result;
}

int nvmlSystemGetCudaDriverVersion_v2(int* version) {
  if (version == nullptr) return invalid_argument;
  *version = sim::settings().driver_version;
  return success;
}

// This is what a GPU without NVLink answers.
int nvmlDeviceGetNvLinkRemoteDeviceType(Device, unsigned, int*) { return not_supported; }
int nvmlDeviceGetNvLinkRemotePciInfo_v2(Device, unsigned, void*) { return not_supported; }

}  // extern "C"
