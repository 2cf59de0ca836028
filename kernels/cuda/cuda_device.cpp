#include "kernels/backends.hpp"
#include "kernels/cuda/cuda_objects.hpp"
#include "kernels/cuda/driver.hpp"

namespace ranksweep {
namespace {

/// The primary context, because NCCL, cuBLAS and users' runtime calls share it.
class PrimaryContext {
 public:
  explicit PrimaryContext(int ordinal) {
    CUcontext context = nullptr;
    RANKSWEEP_CUDA(cuDeviceGet, &device_, ordinal);
    RANKSWEEP_CUDA(cuDevicePrimaryCtxRetain, &context, device_);
    RANKSWEEP_CUDA(cuCtxSetCurrent, context);
  }
  PrimaryContext(const PrimaryContext&) = delete;
  PrimaryContext& operator=(const PrimaryContext&) = delete;
  ~PrimaryContext() { driver().cuDevicePrimaryCtxRelease(device_); }

  CUdevice device() const { return device_; }

 private:
  CUdevice device_ = 0;
};

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int ordinal) : context_(ordinal) {}

  Memory allocate(std::size_t bytes) override {
    CUdeviceptr address = 0;
    const CUresult result = driver().cuMemAlloc(&address, bytes);
    if (result == CUDA_ERROR_OUT_OF_MEMORY) return nullptr;
    driver().check(result, "cuMemAlloc");
    return {reinterpret_cast<std::byte*>(address),
            [](std::byte* memory) { driver().cuMemFree(device_address(memory)); }};
  }

  MappedMemory allocate_mapped(std::size_t bytes) override {
    void* on_host = nullptr;
    RANKSWEEP_CUDA(cuMemHostAlloc, &on_host, bytes, CU_MEMHOSTALLOC_DEVICEMAP);
    Memory memory(static_cast<std::byte*>(on_host), driver().cuMemFreeHost);
    CUdeviceptr on_device = 0;
    RANKSWEEP_CUDA(cuMemHostGetDevicePointer, &on_device, on_host, 0);
    return {std::move(memory), reinterpret_cast<void*>(on_device)};
  }

  std::size_t free_bytes() const override { return free_and_total_bytes().first; }
  std::size_t used_bytes() const override {
    const auto [unused, total] = free_and_total_bytes();
    return total - unused;
  }
  std::size_t cache_bytes() const override {
    return static_cast<std::size_t>(
        driver().attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, context_.device()));
  }
  unsigned sm_count() const override {
    return static_cast<unsigned>(
        driver().attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, context_.device()));
  }

  std::unique_ptr<Stream> make_stream(Stream::WhileWaiting check) override {
    return make_cuda_stream(std::move(check));
  }
  std::unique_ptr<LoadedKernel> load(const fs::path& cache_entry,
                                     const std::string& entry) override {
    return load_cuda_kernel(context_.device(), cache_entry, entry);
  }

 private:
  static std::pair<std::size_t, std::size_t> free_and_total_bytes() {
    std::pair<std::size_t, std::size_t> bytes;
    RANKSWEEP_CUDA(cuMemGetInfo, &bytes.first, &bytes.second);
    return bytes;
  }

  PrimaryContext context_;
};

}  // namespace

std::unique_ptr<Device> make_cuda_device(int ordinal) {
  return std::make_unique<CudaDevice>(ordinal);
}

}  // namespace ranksweep
