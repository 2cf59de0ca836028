// Kernels that nvcc compiled into a library. Their machine code cannot run here, so a launch is an
// opaque kernel. The toolkit declares the hooks in crt/host_runtime.h and crt/device_functions.h,
// which only nvcc's output can include.

#include <mutex>
#include <unordered_map>
#include <vector>

#include "tests/sim/device/settings.hpp"
#include "tests/sim/device/stream.hpp"
#include "tests/sim/runtime/call.hpp"

using namespace sim;
using namespace sim::runtime;

namespace {

// By the address of the host's stub, which also serves as the kernel's handle.
struct KernelNames {
  std::mutex mutex;
  std::unordered_map<const void*, const char*> names;
};

KernelNames& registered() {
  static auto* const instance = new KernelNames;
  return *instance;
}

const char* kernel_name(const void* kernel) {
  const std::lock_guard lock(registered().mutex);
  const auto found = registered().names.find(kernel);
  require(found != registered().names.end(), CUDA_ERROR_INVALID_HANDLE,
          "the kernel was never registered");
  return found->second;
}

// The arguments of <<<...>>> may themselves launch kernels, so these nest.
thread_local std::vector<cudaLaunchConfig_t> configurations;

}  // namespace

extern "C" {

void** __cudaRegisterFatBinary(void* binary) { return static_cast<void**>(binary); }

void __cudaRegisterFatBinaryEnd(void** /*binary*/) {}

void __cudaUnregisterFatBinary(void** /*binary*/) {}

// No kernel runs, so a variable needs no memory.
void __cudaRegisterVar(void**, char*, char*, const char*, int, size_t, int, int) {}

void __cudaRegisterFunction(void** /*binary*/, const char* stub, char* /*function*/,
                            const char* name, int, uint3*, uint3*, dim3*, dim3*, int*) {
  const std::lock_guard lock(registered().mutex);
  registered().names[stub] = name;
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes,
                                     cudaStream_t stream) {
  configurations.push_back({grid, block, shared_bytes, stream});
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes,
                                       void* stream) {
  if (configurations.empty()) return cudaErrorMissingConfiguration;
  const cudaLaunchConfig_t& latest = configurations.back();
  *grid = latest.gridDim;
  *block = latest.blockDim;
  *shared_bytes = latest.dynamicSmemBytes;
  *static_cast<cudaStream_t*>(stream) = latest.stream;
  configurations.pop_back();
  return cudaSuccess;
}

cudaError_t __cudaGetKernel(cudaKernel_t* kernel, const void* stub) {
  return runtime_call([&] { out(kernel) = static_cast<cudaKernel_t>(const_cast<void*>(stub)); });
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void** arguments,
                               size_t shared_bytes, cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

}  // extern "C"

cudaError_t cudaLaunchKernel(const void* kernel, dim3 /*grid*/, dim3 /*block*/,
                             void** /*arguments*/, size_t /*shared_bytes*/, cudaStream_t stream) {
  return device_call([&] {
    require_no_fault();
    Stream::find(stream)->submit(opaque_kernel(kernel_name(kernel)));
  });
}

cudaError_t cudaLaunchCooperativeKernel(const void* kernel, dim3 grid, dim3 block, void** arguments,
                                        size_t shared_bytes, cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* kernel,
                                void** arguments) {
  return cudaLaunchKernel(kernel, config->gridDim, config->blockDim, arguments,
                          config->dynamicSmemBytes, config->stream);
}

// Every kernel claims to be a small one that was compiled for this device.
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* kernel) {
  return device_call([&] {
    kernel_name(kernel);
    out(attributes) = {};
    attributes->maxThreadsPerBlock = max_block_threads;
    attributes->maxDynamicSharedSizeBytes = default_shared_bytes;
    attributes->numRegs = kernel_registers;
    attributes->ptxVersion = attributes->binaryVersion = current_context().architecture;
  });
}

// The attributes only relax limits on a launch's shape, which is not checked.
cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute /*attribute*/,
                                 int /*value*/) {
  return device_call([&] { kernel_name(kernel); });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* kernel,
                                                                   int threads, size_t shared_bytes,
                                                                   unsigned /*flags*/) {
  return device_call([&] {
    kernel_name(kernel);
    require(threads > 0, CUDA_ERROR_INVALID_VALUE);
    out(blocks) = static_cast<int>(std::min({sm_blocks, sm_threads / static_cast<size_t>(threads),
                                             sm_shared_bytes / std::max(shared_bytes, size_t{1})}));
  });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* kernel,
                                                          int threads, size_t shared_bytes) {
  return cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(blocks, kernel, threads,
                                                                shared_bytes, cudaOccupancyDefault);
}
