// Events: dependencies between streams, and elapsed time.

#include "tests/sim/device/handles.hpp"
#include "tests/sim/device/stream.hpp"
#include "tests/sim/driver/call.hpp"

using namespace sim;

namespace {

struct Event {
  bool timed = true;
  Point point;

  void forbid_capture() const {
    if (const auto capture = point.open_capture()) {
      capture->spoil(CUDA_ERROR_CAPTURED_EVENT, "the event belongs to a capture in progress");
    }
  }
};

using Events = Handles<CUevent, Event>;

std::uint64_t event_time_ns(CUevent handle) {
  const auto event = Events::get(handle);
  event->forbid_capture();
  require(!event->point.captured, CUDA_ERROR_INVALID_VALUE, "a captured event cannot be timed");
  require(event->timed && event->point.time_ns.valid(), CUDA_ERROR_INVALID_HANDLE,
          "the event was never recorded, or has timing disabled");
  require(event->point.reached_within({}), CUDA_ERROR_NOT_READY);
  return event->point.time_ns.get();
}

}  // namespace

CUresult cuEventCreate(CUevent* handle, unsigned flags) {
  return context_call([&](Context&) {
    out(handle) =
        Events::add(std::make_shared<Event>(Event{(flags & CU_EVENT_DISABLE_TIMING) == 0}));
  });
}

CUresult cuEventDestroy(CUevent handle) {
  return context_call([&](Context&) { Events::remove(handle); });
}

CUresult cuEventRecord(CUevent handle, CUstream stream) {
  return context_call(
      [&](Context&) { Events::get(handle)->point = Stream::find(stream)->record(); });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent handle, unsigned flags) {
  return context_call([&](Context&) {
    require(flags == 0, CUDA_ERROR_NOT_SUPPORTED, "external events are not simulated");
    const Point& point = Events::get(handle)->point;
    if (const auto capture = point.open_capture(); capture && is_default_stream(stream)) {
      capture->spoil(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                     "the default stream cannot join a capture");
    }
    Stream::find(stream)->follow(point);
  });
}

CUresult cuEventQuery(CUevent handle) {
  bool reached = false;
  const CUresult result = context_call([&](Context& context) {
    const auto event = Events::get(handle);
    event->forbid_capture();
    // Sleeps for the same reason as cuStreamQuery.
    reached = event->point.reached_within(std::chrono::microseconds(200));
    if (reached && event->point.time_ns.valid()) context.host_saw(event->point.time_ns.get());
    require_no_fault();
  });
  return result == CUDA_SUCCESS && !reached ? CUDA_ERROR_NOT_READY : result;
}

CUresult cuEventSynchronize(CUevent handle) {
  CUresult result = CUDA_ERROR_NOT_READY;
  while (result == CUDA_ERROR_NOT_READY) result = cuEventQuery(handle);
  return result;
}

CUresult cuEventElapsedTime_v2(float* milliseconds, CUevent start, CUevent end) {
  return context_call([&](Context&) {
    const auto start_ns = event_time_ns(start);
    const auto elapsed_ns = static_cast<std::int64_t>(event_time_ns(end) - start_ns);
    out(milliseconds) = static_cast<float>(static_cast<double>(elapsed_ns) / 1e6);
  });
}

// Drivers before 12.8 have only the plain symbol.
#undef cuEventElapsedTime
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return cuEventElapsedTime_v2(milliseconds, start, end);
}
