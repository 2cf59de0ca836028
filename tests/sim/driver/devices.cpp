// Initialisation, device properties and contexts.

#include <fmt/format.h>

#include <cstdio>

#include "tests/sim/device/settings.hpp"
#include "tests/sim/device/stream.hpp"
#include "tests/sim/driver/call.hpp"

using namespace sim;

namespace {

int device_attribute(const Context& context, CUdevice_attribute attribute) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return context.architecture / 10;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return context.architecture % 10;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE: return l2_bytes;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return context.sms;
    case CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH: return 1;
    case CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH: return context.architecture >= 90 ? 1 : 0;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return 32;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return max_block_threads;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: return default_shared_bytes;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: return opt_in_shared_bytes;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR: return sm_shared_bytes;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return sm_threads;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR: return sm_blocks;
    case CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK:
      return sm_shared_bytes - opt_in_shared_bytes;
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR: return 65536;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: return max_block_threads;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: return 64;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return 0x7fffffff;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y:
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: return 65535;
    // Libraries ask for these, in kHz and bits. They have no bearing on any time.
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE:
    case CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE: return 1'000'000;
    case CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH: return 1024;
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED: return 0;
    default:
      throw Failure(CUDA_ERROR_NOT_SUPPORTED, fmt::format("device attribute {} is not simulated",
                                                          static_cast<int>(attribute)));
  }
}

void copy_text(const std::string& text, char* buffer, int length) {
  require(buffer != nullptr && length > 0, CUDA_ERROR_INVALID_VALUE);
  std::snprintf(buffer, static_cast<std::size_t>(length), "%s", text.c_str());
}

}  // namespace

CUresult cuInit(unsigned flags) {
  return driver_call([&] {
    require(flags == 0, CUDA_ERROR_INVALID_VALUE);
    initialise();
  });
}

CUresult cuDriverGetVersion(int* version) {
  return driver_call([&] { out(version) = settings().driver_version; });
}

// NVRTC crashes if the symbol is missing, but copes with a refusal.
CUresult cuGetExportTable(const void** /*table*/, const CUuuid* /*id*/) {
  return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuDeviceGetCount(int* count) {
  return driver_call([&] {
    require_initialised();
    out(count) = static_cast<int>(settings().visible_gpus.size());
  });
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return driver_call([&] { out(device) = primary_context(ordinal).device; });
}

CUresult cuDeviceGetName(char* name, int length, CUdevice device) {
  return driver_call([&] {
    primary_context(device);
    copy_text("Simulated GPU", name, length);
  });
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  return driver_call([&] { out(value) = device_attribute(primary_context(device), attribute); });
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  return driver_call([&] { out(uuid) = gpu_uuid(primary_context(device).gpu); });
}

CUresult cuDeviceGetPCIBusId(char* id, int length, CUdevice device) {
  return driver_call([&] { copy_text(pci_bus_id(primary_context(device).gpu), id, length); });
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  return driver_call([&] {
    primary_context(device);
    out(bytes) = settings().memory_bytes;
  });
}

CUresult cuDeviceCanAccessPeer(int* can, CUdevice device, CUdevice peer) {
  return driver_call([&] {
    out(can) = primary_context(device).gpu != primary_context(peer).gpu && settings().peer_access;
  });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* handle, CUdevice device) {
  return driver_call([&] {
    Context& context = primary_context(device);
    out(handle) = reinterpret_cast<CUcontext>(&context);
    ++context.retains;
  });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  return driver_call([&] {
    Context& context = primary_context(device);
    require(context.retains > 0, CUDA_ERROR_INVALID_CONTEXT, "the context is not retained");
    --context.retains;
  });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* active) {
  return driver_call([&] {
    out(active) = primary_context(device).retains > 0;
    out(flags) = 0;
  });
}

CUresult cuCtxGetCurrent(CUcontext* handle) {
  return driver_call([&] {
    require_initialised();
    out(handle) = reinterpret_cast<CUcontext>(bound_context());
  });
}

CUresult cuCtxGetDevice(CUdevice* device) {
  return context_call([&](Context& context) { out(device) = context.device; });
}

CUresult cuCtxSetCurrent(CUcontext handle) {
  return driver_call([&] { set_current_context(handle); });
}

CUresult cuCtxSynchronize() {
  return context_call([](Context& context) {
    forbid_any_capture("cuCtxSynchronize");
    wait_for_streams(context);
  });
}
