// CUPTI's activity records for kernels, copies and memsets. They are delivered on a flush.

#include <cupti.h>

#include <cstring>
#include <deque>
#include <mutex>
#include <set>
#include <utility>

#include "tests/sim/device/operation.hpp"
#include "tests/sim/libraries/cupti_records.hpp"

using namespace sim;

namespace {

using Record = std::vector<std::uint8_t>;

struct Profiler {
  std::mutex mutex;
  bool subscribed = false;
  CUpti_BuffersCallbackRequestFunc request = nullptr;
  CUpti_BuffersCallbackCompleteFunc complete = nullptr;
  std::set<CUpti_ActivityKind> enabled;
  std::set<std::string> names;  // records point into these for the life of the process
  std::deque<Record> records;
  std::size_t dropped = 0;
};

Profiler& profiler() {
  static auto* const instance = new Profiler;
  return *instance;
}

// Zero for kinds that are not simulated.
std::size_t record_bytes(CUpti_ActivityKind kind) {
  switch (kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: return sizeof(KernelRecord);
    case CUPTI_ACTIVITY_KIND_MEMCPY: return sizeof(CopyRecord);
    case CUPTI_ACTIVITY_KIND_MEMSET: return sizeof(CUpti_ActivityMemset4);
    default: return 0;
  }
}

template <class Layout>
void keep_record(Layout record, const Activity& activity) {
  if (!profiler().enabled.contains(record.kind)) return;
  record.start = activity.start_ns;
  record.end = activity.end_ns;
  record.deviceId = static_cast<std::uint32_t>(activity.device);
  record.graphNodeId = activity.graph_node;
  record.graphId = activity.graph_node != 0 ? 1 : 0;
  std::memcpy(profiler().records.emplace_back(sizeof record).data(), &record, sizeof record);
}

std::uint8_t copy_direction(OperationKind kind) {
  if (kind == OperationKind::copy_to_device) return CUPTI_ACTIVITY_MEMCPY_KIND_HTOD;
  if (kind == OperationKind::copy_to_host) return CUPTI_ACTIVITY_MEMCPY_KIND_DTOH;
  return CUPTI_ACTIVITY_MEMCPY_KIND_DTOD;
}

void trace(const Activity& activity) {
  const std::lock_guard lock(profiler().mutex);
  const Operation& operation = activity.operation;
  if (operation.kind == OperationKind::host_function) return;
  if (operation.kind == OperationKind::kernel) {
    KernelRecord kernel{CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL};
    kernel.name = profiler().names.insert(operation.name).first->c_str();
    keep_record(kernel, activity);
  } else if (operation.kind == OperationKind::memset) {
    keep_record(CUpti_ActivityMemset4{.kind = CUPTI_ACTIVITY_KIND_MEMSET, .bytes = operation.bytes},
                activity);
  } else {
    keep_record(CopyRecord{.kind = CUPTI_ACTIVITY_KIND_MEMCPY,
                           .copyKind = copy_direction(operation.kind),
                           .bytes = operation.bytes},
                activity);
  }
}

// Fills one of the client's buffers. False if not even one record could be placed.
bool deliver_buffer(std::deque<Record>& records) {
  std::uint8_t* buffer = nullptr;
  std::size_t size = 0, limit = 0, used = 0;
  profiler().request(&buffer, &size, &limit);
  if (buffer == nullptr) return false;
  const bool aligned = reinterpret_cast<std::uintptr_t>(buffer) % 8 == 0;
  for (std::size_t count = 0; aligned && !records.empty() && (limit == 0 || count < limit);
       ++count) {
    if (records.front().size() > size - used) break;
    std::memcpy(buffer + used, records.front().data(), records.front().size());
    used += records.front().size();
    records.pop_front();
  }
  profiler().complete(nullptr, 0, buffer, size, used);
  return used > 0;
}

}  // namespace

CUptiResult cuptiGetVersion(uint32_t* version) {
  if (version == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  *version = CUPTI_API_VERSION;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char** text) {
  static constexpr std::pair<CUptiResult, const char*> names[] = {
      {CUPTI_SUCCESS, "CUPTI_SUCCESS"},
      {CUPTI_ERROR_INVALID_PARAMETER, "CUPTI_ERROR_INVALID_PARAMETER"},
      {CUPTI_ERROR_INVALID_OPERATION, "CUPTI_ERROR_INVALID_OPERATION"},
      {CUPTI_ERROR_INVALID_KIND, "CUPTI_ERROR_INVALID_KIND"},
      {CUPTI_ERROR_MAX_LIMIT_REACHED, "CUPTI_ERROR_MAX_LIMIT_REACHED"},
      {CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED,
       "CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED"}};
  for (const auto& [code, name] : names) {
    if (code != result || text == nullptr) continue;
    *text = name;
    return CUPTI_SUCCESS;
  }
  return CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* subscriber, CUpti_CallbackFunc /*callback*/,
                           void* /*data*/) {
  if (subscriber == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  const std::lock_guard lock(profiler().mutex);
  if (settings().cupti_busy || std::exchange(profiler().subscribed, true)) {
    return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  }
  *subscriber = reinterpret_cast<CUpti_SubscriberHandle>(&profiler());
  return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle subscriber) {
  const std::lock_guard lock(profiler().mutex);
  return subscriber != nullptr && std::exchange(profiler().subscribed, false)
             ? CUPTI_SUCCESS
             : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  if (request == nullptr || complete == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  profiler().request = request;
  profiler().complete = complete;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  if (record_bytes(kind) == 0) return CUPTI_ERROR_INVALID_KIND;
  if (settings().cupti_busy) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  const std::lock_guard lock(profiler().mutex);
  profiler().enabled.insert(kind);
  tracer = trace;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  if (record_bytes(kind) == 0) return CUPTI_ERROR_INVALID_KIND;
  const std::lock_guard lock(profiler().mutex);
  profiler().enabled.erase(kind);
  return CUPTI_SUCCESS;
}

// Does not synchronise: work that has not finished has no record yet.
CUptiResult cuptiActivityFlushAll(uint32_t /*flags*/) {
  if (profiler().request == nullptr) return CUPTI_ERROR_INVALID_OPERATION;
  std::unique_lock lock(profiler().mutex);
  auto records = std::exchange(profiler().records, {});
  lock.unlock();
  while (!records.empty() && deliver_buffer(records)) {
  }
  lock.lock();
  profiler().dropped += records.size();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t valid_bytes,
                                       CUpti_Activity** record) {
  if (buffer == nullptr || record == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  std::uint8_t* next = buffer;
  if (*record != nullptr)
    next = reinterpret_cast<uint8_t*>(*record) + record_bytes((*record)->kind);
  if (next >= buffer + valid_bytes) return CUPTI_ERROR_MAX_LIMIT_REACHED;
  *record = reinterpret_cast<CUpti_Activity*>(next);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, uint32_t /*stream*/,
                                              size_t* dropped) {
  if (dropped == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  const std::lock_guard lock(profiler().mutex);
  *dropped = std::exchange(profiler().dropped, 0);
  return CUPTI_SUCCESS;
}
