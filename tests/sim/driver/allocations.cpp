// Device memory, pinned host memory and IPC.

#include <cstring>

#include "tests/sim/device/memory.hpp"
#include "tests/sim/device/stream.hpp"
#include "tests/sim/driver/call.hpp"

using namespace sim;

namespace {

struct IpcHandle {
  static constexpr std::uint64_t valid = 0x53494d2d49504321;
  std::uint64_t mark;
  Export exported;
};
static_assert(sizeof(IpcHandle) <= sizeof(CUipcMemHandle));

// Releasing memory synchronises, as on a real device: it blocks for as long as a kernel spins.
void prepare_release(const Context& context, const char* call) {
  forbid_unsafe_call(call);
  wait_for_streams(context);
}

}  // namespace

CUresult cuMemAlloc(CUdeviceptr* pointer, size_t bytes) {
  return context_call([&](Context& context) {
    forbid_unsafe_call("cuMemAlloc");
    out(pointer) = allocate_device(context.gpu, bytes);
  });
}

CUresult cuMemFree(CUdeviceptr pointer) {
  return context_call([&](Context& context) {
    prepare_release(context, "cuMemFree");
    if (pointer != 0) free_device(pointer);
  });
}

CUresult cuMemGetInfo(size_t* available, size_t* total) {
  return context_call([&](Context& context) {
    out(total) = settings().memory_bytes;
    out(available) = settings().memory_bytes - allocated_bytes(context.gpu);
  });
}

CUresult cuMemHostAlloc(void** pointer, size_t bytes, unsigned /*flags*/) {
  return context_call([&](Context&) {
    forbid_unsafe_call("cuMemHostAlloc");
    out(pointer) = allocate_pinned(bytes);
  });
}

CUresult cuMemFreeHost(void* pointer) {
  return context_call([&](Context& context) {
    prepare_release(context, "cuMemFreeHost");
    if (pointer != nullptr) free_pinned(pointer);
  });
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr* pointer, void* host, unsigned flags) {
  return context_call([&](Context&) {
    const auto address = reinterpret_cast<CUdeviceptr>(host);
    require(flags == 0 && find_region(address).place == Place::pinned_host,
            CUDA_ERROR_INVALID_VALUE, "the pointer is not from cuMemHostAlloc");
    out(pointer) = address;
  });
}

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr pointer) {
  return context_call([&](Context&) {
    require(attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER, CUDA_ERROR_NOT_SUPPORTED,
            "this pointer attribute is not simulated");
    require(find_region(pointer).holds(pointer, 1), CUDA_ERROR_INVALID_VALUE);
    out(static_cast<CUdeviceptr*>(value)) = pointer;
  });
}

CUresult cuIpcGetMemHandle(CUipcMemHandle* handle, CUdeviceptr pointer) {
  return context_call([&](Context&) {
    const IpcHandle contents{IpcHandle::valid, export_allocation(pointer)};
    out(handle) = {};
    std::memcpy(handle->reserved, &contents, sizeof contents);
  });
}

CUresult cuIpcOpenMemHandle(CUdeviceptr* pointer, CUipcMemHandle handle, unsigned flags) {
  return context_call([&](Context& context) {
    forbid_unsafe_call("cuIpcOpenMemHandle");
    IpcHandle contents{};
    std::memcpy(&contents, handle.reserved, sizeof contents);
    require(contents.mark == IpcHandle::valid, CUDA_ERROR_INVALID_VALUE, "not an IPC handle");
    require(flags == CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, CUDA_ERROR_INVALID_VALUE,
            "cuIpcOpenMemHandle needs CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS");
    require(!contents.exported.file.is_mine(), CUDA_ERROR_INVALID_CONTEXT,
            "a process cannot open its own IPC handle");
    require(settings().peer_access || contents.exported.gpu == context.gpu,
            CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    out(pointer) = open_export(contents.exported);
  });
}

CUresult cuIpcCloseMemHandle(CUdeviceptr pointer) {
  return context_call([&](Context& context) {
    prepare_release(context, "cuIpcCloseMemHandle");
    close_export(pointer);
  });
}
