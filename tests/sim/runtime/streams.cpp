// Streams and events.

#include "tests/sim/device/stream.hpp"
#include "tests/sim/runtime/call.hpp"

using namespace sim;
using namespace sim::runtime;

// A device without priorities has the range from 0 to 0, and clamps every request to that.
cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return device_call([&] {
    if (least != nullptr) *least = 0;
    if (greatest != nullptr) *greatest = 0;
  });
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* priority) {
  return device_call([&] {
    Stream::find(stream);
    out(priority) = 0;
  });
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int /*priority*/) {
  return cudaStreamCreateWithFlags(stream, flags);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return forward_to(cuStreamCreate, stream, flags);
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) { return forward_to(cuStreamDestroy, stream); }

cudaError_t cudaStreamQuery(cudaStream_t stream) { return forward_to(cuStreamQuery, stream); }

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return forward_to(cuStreamSynchronize, stream);
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return forward_to(cuStreamWaitEvent, stream, event, flags);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  return forward_to(cuEventCreate, event, flags);
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  return cudaEventCreateWithFlags(event, cudaEventDefault);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) { return forward_to(cuEventDestroy, event); }

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return forward_to(cuEventRecord, event, stream);
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  return device_call([&] {
    require(flags == cudaEventRecordDefault, CUDA_ERROR_NOT_SUPPORTED,
            "cudaEventRecordWithFlags: external events are not simulated");
    check(cuEventRecord(event, stream));
  });
}

cudaError_t cudaEventQuery(cudaEvent_t event) { return forward_to(cuEventQuery, event); }

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return forward_to(cuEventSynchronize, event);
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return forward_to(cuEventElapsedTime_v2, milliseconds, start, end);
}
