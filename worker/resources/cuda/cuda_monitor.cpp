#include <cupti.h>

#include <algorithm>
#include <array>
#include <functional>
#include <mutex>
#include <string>

#include <nvtx3/nvToolsExt.h>

#include "core/errors.hpp"
#include "core/program.hpp"
#include "core/results.hpp"
#include "core/text.hpp"
#include "core/warnings.hpp"
#include "kernels/cuda/toolkit.hpp"
#include "kernels/shared_library.hpp"
#include "worker/resources/monitor.hpp"

namespace ranksweep {
namespace {

struct CuptiApi {
  SharedLibrary library = open_toolkit_library("cupti", this_program().cuda_major);

  RANKSWEEP_IMPORT(cuptiSubscribe);
  RANKSWEEP_IMPORT(cuptiUnsubscribe);
  RANKSWEEP_IMPORT(cuptiGetResultString);
  RANKSWEEP_IMPORT(cuptiActivityRegisterCallbacks);
  RANKSWEEP_IMPORT(cuptiActivityEnable);
  RANKSWEEP_IMPORT(cuptiActivityDisable);
  RANKSWEEP_IMPORT(cuptiActivityFlushAll);
  RANKSWEEP_IMPORT(cuptiActivityGetNextRecord);
  RANKSWEEP_IMPORT(cuptiActivityGetNumDroppedRecords);
};

const CuptiApi& cupti() {
  static const CuptiApi api;
  return api;
}

void check_cupti(CUptiResult result) {
  if (result == CUPTI_SUCCESS) return;
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
    throw Error("a profiler or debugger holds CUPTI; run without it");
  }
  const char* text = "an unknown error";
  cupti().cuptiGetResultString(result, &text);
  throw Error("CUPTI failed with {}", text);
}

/// Plain KERNEL would serialise kernels that wait for each other.
constexpr std::array traced_kinds{CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                                  CUPTI_ACTIVITY_KIND_MEMSET};

struct Activity {
  std::uint64_t start_ns;
  std::uint64_t end_ns;
  bool is_kernel;
};

/// CUPTI's callbacks take no context, and may come from its own thread.
std::mutex activities_mutex;
std::vector<Activity> activities;

template <typename Record>
Activity activity_of(const CUpti_Activity* any, bool is_kernel) {
  const auto* record = reinterpret_cast<const Record*>(any);
  return {record->start, record->end, is_kernel};
}

void provide_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* max_records) {
  *size = std::size_t{1} << 20;
  *buffer = new std::uint8_t[*size];
  *max_records = 0;
}

/// The times stand at the same offsets in these records and in all their later versions.
void take_buffer(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer,
                 std::size_t /*size*/, std::size_t used) {
  const std::unique_ptr<std::uint8_t[]> owner(buffer);
  const std::lock_guard lock(activities_mutex);
  CUpti_Activity* record = nullptr;
  while (cupti().cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS) {
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
      activities.push_back(activity_of<CUpti_ActivityKernel9>(record, true));
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
      activities.push_back(activity_of<CUpti_ActivityMemcpy5>(record, false));
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
      activities.push_back(activity_of<CUpti_ActivityMemset4>(record, false));
    }
  }
}

Metrics busy_figures(std::vector<Activity> all) {
  std::sort(all.begin(), all.end(), [](auto& a, auto& b) { return a.start_ns < b.start_ns; });
  if (all.empty() || all.front().start_ns == 0) return {};
  std::uint64_t busy_ns = 0;
  std::uint64_t covered_to = 0;
  double kernels = 0;
  for (const Activity& activity : all) {
    const std::uint64_t from = std::max(covered_to, activity.start_ns);
    covered_to = std::max(from, activity.end_ns);
    busy_ns += covered_to - from;
    kernels += activity.is_kernel ? 1 : 0;
  }
  return {{metric::busy.name, static_cast<double>(busy_ns) / 1000},
          {metric::kernels.name, kernels}};
}

/// Traces the kernels, copies and memsets that the GPU runs.
class Cupti {
 public:
  /// Throws if it cannot be opened, or a profiler holds it.
  Cupti() {
    // Subscribing is how to learn whether another client is attached.
    const auto ignore = [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {};
    check_cupti(cupti().cuptiSubscribe(&subscriber_, ignore, nullptr));
    check_cupti(cupti().cuptiActivityRegisterCallbacks(provide_buffer, take_buffer));
    // Where tracing is forbidden, this is the call that fails: better here than between ranks.
    trace([] {});
  }

  Cupti(const Cupti&) = delete;
  Cupti& operator=(const Cupti&) = delete;
  ~Cupti() { cupti().cuptiUnsubscribe(subscriber_); }

  /// Empty if the trace has gaps.
  Metrics trace(const std::function<void()>& calls) {
    for (const auto kind : traced_kinds) check_cupti(cupti().cuptiActivityEnable(kind));
    calls();
    for (const auto kind : traced_kinds) check_cupti(cupti().cuptiActivityDisable(kind));
    check_cupti(cupti().cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));

    std::size_t dropped = 0;
    cupti().cuptiActivityGetNumDroppedRecords(nullptr, 0, &dropped);
    const std::lock_guard lock(activities_mutex);
    const Metrics values = busy_figures(std::exchange(activities, {}));
    return dropped == 0 ? values : Metrics{};
  }

 private:
  CUpti_SubscriberHandle subscriber_ = nullptr;
};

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

/// One GPU, as the driver's management library sees it.
class Nvml {
 public:
  /// Throws if it cannot be opened.
  explicit Nvml(const Gpu& gpu) {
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

  Telemetry read(int own_processes) const {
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

class CudaMonitor final : public Monitor {
 public:
  CudaMonitor(const Gpu& gpu, int own_processes, bool for_tracing) : own_processes_(own_processes) {
    // A measurement stands without either of these.
    try {
      nvml_.emplace(gpu);
    } catch (const Error& error) {
      fmt::print(stderr, "no clocks or temperatures: {}\n", error.what());
    }
    try {
      if (for_tracing) cupti_.emplace();
    } catch (const Error& error) {
      why_untraced_ = error.what();
    }
  }

  Telemetry trace(const std::function<void()>& calls) override {
    Telemetry telemetry;
    if (cupti_) {
      telemetry.metrics = cupti_->trace(calls);
    } else {
      // The other ranks may be tracing, and need this one's part.
      calls();
    }
    if (telemetry.metrics.empty()) {
      telemetry.warnings.push_back(
          make_warning("busy_unavailable", "no busy time: " + why_untraced_));
    }
    return telemetry;
  }

  Telemetry health() override { return nvml_ ? nvml_->read(own_processes_) : Telemetry{}; }
  void begin_range(const std::string& name) override { nvtxRangePushA(name.c_str()); }
  void end_range() override { nvtxRangePop(); }

 private:
  int own_processes_;
  std::optional<Nvml> nvml_;
  std::optional<Cupti> cupti_;
  std::string why_untraced_ = "CUPTI's trace was incomplete; try a smaller --batch";
};

}  // namespace

std::unique_ptr<Monitor> make_cuda_monitor(const Gpu& gpu, int own_processes, bool for_tracing) {
  return std::make_unique<CudaMonitor>(gpu, own_processes, for_tracing);
}

}  // namespace ranksweep
