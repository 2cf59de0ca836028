// Events and elapsed time.

#include <future>

#include "tests/sim/device/handles.hpp"
#include "tests/sim/device/stream.hpp"
#include "tests/sim/driver/call.hpp"

using namespace sim;

namespace {

struct Event {
  bool timed = true;
  std::shared_future<std::uint64_t> time_ns;  // invalid until recorded
  // Recorded in a capture, an event is only an edge of the graph and never gets a time.
  bool captured = false;
  std::weak_ptr<Capture> capture;

  bool reached_within(std::chrono::microseconds limit) const {
    return !time_ns.valid() || time_ns.wait_for(limit) == std::future_status::ready;
  }

  void forbid_capture() const {
    const auto recording = capture.lock();
    if (!recording) return;
    recording->invalidated = true;
    throw Failure(CUDA_ERROR_CAPTURED_EVENT, "the event belongs to a capture in progress");
  }
};

using Events = Handles<CUevent, Event>;

std::uint64_t event_time_ns(CUevent handle) {
  const auto event = Events::get(handle);
  event->forbid_capture();
  require(!event->captured, CUDA_ERROR_INVALID_VALUE, "a captured event cannot be timed");
  require(event->timed && event->time_ns.valid(), CUDA_ERROR_INVALID_HANDLE,
          "the event was never recorded, or has timing disabled");
  require(event->reached_within({}), CUDA_ERROR_NOT_READY);
  return event->time_ns.get();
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

CUresult cuEventRecord(CUevent handle, CUstream stream_handle) {
  return context_call([&](Context&) {
    const auto event = Events::get(handle);
    const auto stream = Stream::find(stream_handle);
    if (const auto capture = stream->capture()) {
      require(!capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
      *event = {.timed = event->timed, .captured = true, .capture = capture};
      return;
    }
    const auto promise = std::make_shared<std::promise<std::uint64_t>>();
    *event = {.timed = event->timed, .time_ns = promise->get_future()};
    stream->mark([promise](std::uint64_t now_ns) { promise->set_value(now_ns); });
  });
}

CUresult cuEventQuery(CUevent handle) {
  bool reached = false;
  const CUresult result = context_call([&](Context&) {
    const auto event = Events::get(handle);
    event->forbid_capture();
    // Sleeps for the same reason as cuStreamQuery.
    reached = event->reached_within(std::chrono::microseconds(200));
    require_no_fault();
  });
  return result == CUDA_SUCCESS && !reached ? CUDA_ERROR_NOT_READY : result;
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
