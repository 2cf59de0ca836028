#include "worker/resources/cuda/cupti.hpp"

#include <algorithm>
#include <array>
#include <mutex>

#include "core/errors.hpp"
#include "kernels/cuda/toolkit.hpp"

namespace ranksweep {
namespace {

struct CuptiApi {
  SharedLibrary library = open_toolkit_library("cupti");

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

}  // namespace

Cupti::Cupti() {
  // Subscribing is how to learn whether another client is attached.
  const auto ignore = [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {};
  check_cupti(cupti().cuptiSubscribe(&subscriber_, ignore, nullptr));
  check_cupti(cupti().cuptiActivityRegisterCallbacks(provide_buffer, take_buffer));
  // Where tracing is forbidden, this is the call that fails: better here than between ranks.
  trace([] {});
}

Cupti::~Cupti() { cupti().cuptiUnsubscribe(subscriber_); }

Metrics Cupti::trace(const std::function<void()>& calls) {
  for (const auto kind : traced_kinds) check_cupti(cupti().cuptiActivityEnable(kind));
  calls();
  for (const auto kind : traced_kinds) check_cupti(cupti().cuptiActivityDisable(kind));
  check_cupti(cupti().cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));

  std::size_t dropped = 0;
  cupti().cuptiActivityGetNumDroppedRecords(nullptr, 0, &dropped);
  const std::lock_guard lock(activities_mutex);
  const Metrics figures = busy_figures(std::exchange(activities, {}));
  return dropped == 0 ? figures : Metrics{};
}

}  // namespace ranksweep
