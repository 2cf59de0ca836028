#pragma once

#include <cuda.h>

#include <memory>
#include <string_view>

#include "kernels/shared_library.hpp"

namespace ranksweep {

/// The CUDA driver API, initialised.
struct Driver {
  Driver();

  SharedLibrary library{"libcuda.so.1", "no NVIDIA driver is installed"};

  RANKSWEEP_IMPORT(cuInit);
  RANKSWEEP_IMPORT(cuDriverGetVersion);
  RANKSWEEP_IMPORT(cuGetErrorName);
  RANKSWEEP_IMPORT(cuGetErrorString);
  RANKSWEEP_IMPORT(cuDeviceGetCount);
  RANKSWEEP_IMPORT(cuDeviceGet);
  RANKSWEEP_IMPORT(cuDeviceGetName);
  RANKSWEEP_IMPORT(cuDeviceGetAttribute);
  /// CUDA 12's plain name gives all MIG slices of a GPU the same UUID.
  RANKSWEEP_IMPORT(cuDeviceGetUuid_v2);
  RANKSWEEP_IMPORT(cuDeviceGetPCIBusId);
  RANKSWEEP_IMPORT(cuDeviceTotalMem);
  RANKSWEEP_IMPORT(cuDeviceCanAccessPeer);
  RANKSWEEP_IMPORT(cuDevicePrimaryCtxRetain);
  RANKSWEEP_IMPORT(cuDevicePrimaryCtxRelease);
  RANKSWEEP_IMPORT(cuCtxSetCurrent);
  RANKSWEEP_IMPORT(cuCtxSynchronize);
  RANKSWEEP_IMPORT(cuMemAlloc);
  RANKSWEEP_IMPORT(cuMemFree);
  RANKSWEEP_IMPORT(cuMemGetInfo);
  RANKSWEEP_IMPORT(cuMemHostAlloc);
  RANKSWEEP_IMPORT(cuMemFreeHost);
  RANKSWEEP_IMPORT(cuMemHostGetDevicePointer);
  RANKSWEEP_IMPORT(cuMemcpyHtoDAsync);
  RANKSWEEP_IMPORT(cuMemcpyDtoHAsync);
  RANKSWEEP_IMPORT(cuMemcpyDtoDAsync);
  RANKSWEEP_IMPORT(cuMemsetD8Async);
  RANKSWEEP_IMPORT(cuIpcGetMemHandle);
  RANKSWEEP_IMPORT(cuIpcOpenMemHandle);
  RANKSWEEP_IMPORT(cuIpcCloseMemHandle);
  RANKSWEEP_IMPORT(cuStreamCreate);
  RANKSWEEP_IMPORT(cuStreamDestroy);
  RANKSWEEP_IMPORT(cuStreamQuery);
  RANKSWEEP_IMPORT(cuStreamWaitEvent);
  RANKSWEEP_IMPORT(cuStreamBeginCapture);
  RANKSWEEP_IMPORT(cuStreamEndCapture);
  RANKSWEEP_IMPORT(cuGraphGetNodes);
  RANKSWEEP_IMPORT(cuGraphNodeGetType);
  RANKSWEEP_IMPORT(cuGraphInstantiateWithFlags);
  RANKSWEEP_IMPORT(cuGraphUpload);
  RANKSWEEP_IMPORT(cuGraphLaunch);
  RANKSWEEP_IMPORT(cuGraphExecDestroy);
  RANKSWEEP_IMPORT(cuGraphDestroy);
  RANKSWEEP_IMPORT(cuEventCreate);
  RANKSWEEP_IMPORT(cuEventRecord);
  RANKSWEEP_IMPORT(cuEventDestroy);
  RANKSWEEP_IMPORT(cuModuleLoadData);
  RANKSWEEP_IMPORT(cuModuleUnload);
  RANKSWEEP_IMPORT(cuModuleGetFunction);
  RANKSWEEP_IMPORT(cuFuncSetAttribute);
  RANKSWEEP_IMPORT(cuFuncGetAttribute);
  RANKSWEEP_IMPORT(cuOccupancyMaxActiveBlocksPerMultiprocessor);
  RANKSWEEP_IMPORT(cuOccupancyMaxActiveClusters);
  RANKSWEEP_IMPORT(cuOccupancyMaxPotentialClusterSize);
  RANKSWEEP_IMPORT(cuLaunchKernelEx);

  /// By its plain name: the header asks for a _v2 that drivers before 12.8 lack.
  using ElapsedTime = CUresult(float*, CUevent, CUevent);
  ElapsedTime* elapsed_time = library.require<ElapsedTime>("cuEventElapsedTime");

  /// CUDA 13's header asks for a _v3 that drivers before 12.3 lack.
  using CaptureInfo = CUresult(CUstream, CUstreamCaptureStatus*, cuuint64_t*, CUgraph*,
                               const CUgraphNode**, std::size_t*);
  CaptureInfo* capture_info = library.require<CaptureInfo>("cuStreamGetCaptureInfo_v2");

  /// Null before 12.4.
  using ParameterInfo = CUresult(CUfunction, std::size_t, std::size_t*, std::size_t*);
  ParameterInfo* parameter_info = library.find<ParameterInfo>("cuFuncGetParamInfo");

  /// Throws unless `result` is success.
  void check(CUresult result, std::string_view call) const;
  int attribute(CUdevice_attribute which, CUdevice device) const;
};

/// Opens it on first use; throws why that fails.
const Driver& driver();

/// A handle and the driver function that destroys it.
template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, CUresult (*)(Handle)>;

inline CUdeviceptr device_address(const void* pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}

}  // namespace ranksweep

/// Calls a driver function and throws if it fails.
#define RANKSWEEP_CUDA(function, ...) \
  ::ranksweep::driver().check(::ranksweep::driver().function(__VA_ARGS__), #function)
