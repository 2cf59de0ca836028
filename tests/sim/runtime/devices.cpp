// Versions, devices and their properties.

#include <dlfcn.h>

#include <mutex>
#include <set>
#include <string>

#include "tests/sim/device/settings.hpp"
#include "tests/sim/runtime/call.hpp"

using namespace sim;
using namespace sim::runtime;

namespace {

void read_limits(cudaDeviceProp& properties, int device) {
  const auto read = [&]<class T>(T& field, CUdevice_attribute attribute) {
    int value = 0;
    check(cuDeviceGetAttribute(&value, attribute, device));
    field = static_cast<T>(value);
  };
  read(properties.major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  read(properties.minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  read(properties.multiProcessorCount, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  read(properties.warpSize, CU_DEVICE_ATTRIBUTE_WARP_SIZE);
  read(properties.l2CacheSize, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
  read(properties.memoryBusWidth, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH);
  read(properties.cooperativeLaunch, CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH);
  read(properties.clusterLaunch, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH);
  read(properties.maxThreadsPerBlock, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  read(properties.maxThreadsPerMultiProcessor, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
  read(properties.maxBlocksPerMultiProcessor, CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR);
  read(properties.regsPerBlock, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK);
  read(properties.regsPerMultiprocessor, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR);
  read(properties.sharedMemPerBlock, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK);
  read(properties.sharedMemPerBlockOptin, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  read(properties.sharedMemPerMultiprocessor,
       CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR);
  read(properties.maxThreadsDim[0], CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X);
  read(properties.maxThreadsDim[1], CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y);
  read(properties.maxThreadsDim[2], CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z);
  read(properties.maxGridSize[0], CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X);
  read(properties.maxGridSize[1], CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y);
  read(properties.maxGridSize[2], CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z);
}

}  // namespace

void sim::runtime::use_device(int device) {
  static std::mutex mutex;
  static auto* const retained = new std::set<int>;
  auto* context = reinterpret_cast<CUcontext>(&primary_context(device));
  const std::lock_guard lock(mutex);
  if (retained->insert(device).second) check(cuDevicePrimaryCtxRetain(&context, device));
  check(cuCtxSetCurrent(context));
}

cudaError_t cudaDriverGetVersion(int* version) { return note_result(cuDriverGetVersion(version)); }

cudaError_t cudaRuntimeGetVersion(int* version) {
  return note_result(driver_call([&] { out(version) = CUDART_VERSION; }));
}

// The simulator has one version of each function.
cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function,
                                             unsigned /*version*/, unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* status) {
  return runtime_call([&] {
    out(function) = dlsym(RTLD_DEFAULT, (std::string(name) + "_v2").c_str());
    if (*function == nullptr) *function = dlsym(RTLD_DEFAULT, name);
    if (status == nullptr) return;
    *status =
        *function != nullptr ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
  });
}

cudaError_t cudaGetDeviceCount(int* count) {
  return runtime_call([&] { check(cuDeviceGetCount(count)); });
}

cudaError_t cudaGetDevice(int* device) {
  return runtime_call([&] {
    const Context* context = bound_context();
    out(device) = context != nullptr ? context->device : 0;
  });
}

cudaError_t cudaSetDevice(int device) {
  return runtime_call([&] { use_device(device); });
}

cudaError_t cudaDeviceSynchronize() { return forward_to(cuCtxSynchronize); }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  return runtime_call([&] {
    out(properties) = {};
    check(cuDeviceGetName(properties->name, sizeof properties->name, device));
    check(cuDeviceGetUuid(&properties->uuid, device));
    check(cuDeviceTotalMem(&properties->totalGlobalMem, device));
    const std::string address = pci_bus_id(primary_context(device).gpu);
    properties->pciBusID = std::stoi(address.substr(address.find(':') + 1), nullptr, 16);
    properties->unifiedAddressing = properties->canMapHostMemory = 1;
    read_limits(*properties, device);
  });
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  return runtime_call([&] {
    check(cuDeviceGetAttribute(value, static_cast<CUdevice_attribute>(attribute), device));
  });
}

cudaError_t cudaDeviceGetPCIBusId(char* id, int length, int device) {
  return runtime_call([&] { check(cuDeviceGetPCIBusId(id, length, device)); });
}

cudaError_t cudaDeviceCanAccessPeer(int* can, int device, int peer) {
  return runtime_call([&] { check(cuDeviceCanAccessPeer(can, device, peer)); });
}
