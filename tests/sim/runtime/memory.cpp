// Allocations, copies and memsets.

#include "tests/sim/device/memory.hpp"

#include <cstring>

#include "tests/sim/device/settings.hpp"
#include "tests/sim/runtime/call.hpp"

using namespace sim;
using namespace sim::runtime;

namespace {

CUdeviceptr address_of(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

int device_of(const Region& region) {
  const auto& gpus = settings().visible_gpus;
  return static_cast<int>(std::ranges::find(gpus, export_allocation(region.base).gpu) -
                          gpus.begin());
}

void queue_copy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, CUstream stream) {
  const bool infers = kind == cudaMemcpyDefault;
  const bool to_device = infers
                             ? find_region(address_of(to)).behind_l2()
                             : kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice;
  const bool from_device = infers
                               ? find_region(address_of(from)).behind_l2()
                               : kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice;
  if (to_device && from_device) {
    check(cuMemcpyDtoDAsync(address_of(to), address_of(from), bytes, stream));
  } else if (to_device) {
    check(cuMemcpyHtoDAsync(address_of(to), from, bytes, stream));
  } else if (from_device) {
    check(cuMemcpyDtoHAsync(to, address_of(from), bytes, stream));
  } else {
    // A copy within the host's memory is synchronous.
    check(cuStreamSynchronize(stream));
    std::memmove(to, from, bytes);
  }
}

}  // namespace

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  return device_call([&] {
    CUdeviceptr address = 0;
    if (bytes > 0) check(cuMemAlloc(&address, bytes));
    out(pointer) = reinterpret_cast<void*>(address);
  });
}

cudaError_t cudaFree(void* pointer) { return forward_to(cuMemFree, address_of(pointer)); }

cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned flags) {
  return device_call([&] {
    out(pointer) = nullptr;
    if (bytes > 0) check(cuMemHostAlloc(pointer, bytes, flags));
  });
}

cudaError_t cudaMallocHost(void** pointer, size_t bytes) {
  return cudaHostAlloc(pointer, bytes, cudaHostAllocDefault);
}

cudaError_t cudaFreeHost(void* pointer) { return forward_to(cuMemFreeHost, pointer); }

cudaError_t cudaMemGetInfo(size_t* available, size_t* total) {
  return forward_to(cuMemGetInfo, available, total);
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return device_call([&] {
    const Region region = find_region(address_of(pointer));
    out(attributes) = {.type = cudaMemoryTypeUnregistered, .device = cudaInvalidDeviceId};
    if (region.place == Place::nowhere) return;
    attributes->type = region.behind_l2() ? cudaMemoryTypeDevice : cudaMemoryTypeHost;
    attributes->device =
        region.place == Place::device ? device_of(region) : current_context().device;
    attributes->devicePointer = const_cast<void*>(pointer);
    if (!region.behind_l2()) attributes->hostPointer = attributes->devicePointer;
  });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return device_call([&] { queue_copy(to, from, bytes, kind, stream); });
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  return device_call([&] {
    queue_copy(to, from, bytes, kind, nullptr);
    check(cuStreamSynchronize(nullptr));
  });
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  return forward_to(cuMemsetD8Async, address_of(to), static_cast<unsigned char>(value), bytes,
                    stream);
}

cudaError_t cudaMemset(void* to, int value, size_t bytes) {
  return cudaMemsetAsync(to, value, bytes, nullptr);
}
