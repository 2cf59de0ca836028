#include <chrono>
#include <thread>

#include "core/errors.hpp"
#include "kernels/backends.hpp"
#include "kernels/cache.hpp"
#include "kernels/cuda/driver.hpp"

namespace ranksweep {
namespace {

/// A handle and the driver function that destroys it.
template <typename Handle>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, CUresult (*)(Handle)>;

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

Owned<CUstream> make_stream() {
  CUstream stream = nullptr;
  RANKSWEEP_CUDA(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  return {stream, driver().cuStreamDestroy};
}

Owned<CUevent> make_event() {
  CUevent event = nullptr;
  RANKSWEEP_CUDA(cuEventCreate, &event, CU_EVENT_DEFAULT);
  return {event, driver().cuEventDestroy};
}

Owned<CUmodule> load_module(const fs::path& cache_entry) {
  // The driver takes no length, so only checked bytes may reach it.
  const auto cubin = KernelCache::read(cache_entry);
  if (!cubin) throw Error("the cached kernel {} is gone or damaged", cache_entry.string());
  CUmodule loaded = nullptr;
  RANKSWEEP_CUDA(cuModuleLoadData, &loaded, cubin->data());
  return {loaded, driver().cuModuleUnload};
}

class CudaKernel final : public LoadedKernel {
 public:
  CudaKernel(const fs::path& cache_entry, const std::string& entry, CUstream stream)
      : module_(load_module(cache_entry)), stream_(stream) {
    // This also completes lazy loading, which must not happen while a kernel spins.
    const CUresult found = driver().cuModuleGetFunction(&function_, module_.get(), entry.c_str());
    if (found == CUDA_ERROR_NOT_FOUND) {
      throw Error("the source has no extern \"C\" __global__ function '{}'", entry);
    }
    driver().check(found, "cuModuleGetFunction");
  }

  std::optional<std::vector<KernelParameter>> parameters() const override {
    if (driver().parameter_info == nullptr) return std::nullopt;
    std::vector<KernelParameter> parameters;
    for (std::size_t offset = 0, size = 0;; parameters.push_back({size})) {
      const CUresult result = driver().parameter_info(function_, parameters.size(), &offset, &size);
      if (result == CUDA_ERROR_INVALID_VALUE) return parameters;
      driver().check(result, "cuFuncGetParamInfo");
    }
  }

  void launch(const Grid& grid, void** arguments) override {
    if (grid.shared_bytes > granted_shared_bytes_) {
      RANKSWEEP_CUDA(cuFuncSetAttribute, function_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                     static_cast<int>(grid.shared_bytes));
      granted_shared_bytes_ = grid.shared_bytes;
    }
    RANKSWEEP_CUDA(cuLaunchKernel, function_, grid.blocks.x, grid.blocks.y, grid.blocks.z,
                   grid.threads.x, grid.threads.y, grid.threads.z, grid.shared_bytes, stream_,
                   arguments, nullptr);
  }

 private:
  Owned<CUmodule> module_;
  CUfunction function_ = nullptr;
  CUstream stream_;
  unsigned granted_shared_bytes_ = 0;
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

  void set(void* to, std::uint8_t byte, std::size_t bytes) override {
    RANKSWEEP_CUDA(cuMemsetD8Async, device_address(to), byte, bytes, stream());
  }
  void copy(void* to, const void* from, std::size_t bytes) override {
    RANKSWEEP_CUDA(cuMemcpyDtoDAsync, device_address(to), device_address(from), bytes, stream());
  }

  // A copy with pageable memory may block on the stream, with no deadline: hence the first waits.
  void upload(void* to, const void* from, std::size_t bytes) override {
    wait();
    RANKSWEEP_CUDA(cuMemcpyHtoDAsync, device_address(to), from, bytes, stream());
    wait();
  }
  void download(void* to, const void* from, std::size_t bytes) override {
    wait();
    RANKSWEEP_CUDA(cuMemcpyDtoHAsync, to, device_address(from), bytes, stream());
    wait();
  }

  std::unique_ptr<LoadedKernel> load(const fs::path& cache_entry,
                                     const std::string& entry) override {
    return std::make_unique<CudaKernel>(cache_entry, entry, stream());
  }

  Enqueue capture(Enqueue calls) override {
    const Owned<CUgraph> graph = record(calls);
    std::size_t nodes = 0;
    RANKSWEEP_CUDA(cuGraphGetNodes, graph.get(), nullptr, &nodes);
    if (nodes == 0) return nullptr;

    CUgraphExec instance = nullptr;
    RANKSWEEP_CUDA(cuGraphInstantiateWithFlags, &instance, graph.get(), 0);
    const std::shared_ptr<CUgraphExec_st> executable(instance, driver().cuGraphExecDestroy);
    RANKSWEEP_CUDA(cuGraphUpload, instance, stream());
    return [this, executable] { RANKSWEEP_CUDA(cuGraphLaunch, executable.get(), stream()); };
  }

  void start_clock() override { RANKSWEEP_CUDA(cuEventRecord, start_.get(), stream()); }
  void stop_clock() override { RANKSWEEP_CUDA(cuEventRecord, stop_.get(), stream()); }
  double clock_us() override {
    wait();
    float milliseconds = 0;
    RANKSWEEP_CUDA(elapsed_time, &milliseconds, start_.get(), stop_.get());
    return static_cast<double>(milliseconds) * 1000;
  }

  /// Polls, since a blocking wait would outlast a dead peer.
  void wait() override {
    const auto start = std::chrono::steady_clock::now();
    for (;;) {
      const CUresult result = driver().cuStreamQuery(stream());
      if (result != CUDA_ERROR_NOT_READY) return driver().check(result, "work on the GPU");
      const std::chrono::duration<double> waited = std::chrono::steady_clock::now() - start;
      while_waiting_(waited.count());
      // By now a nap is under 0.1% of what sync mode measures.
      if (waited.count() > 0.2) std::this_thread::sleep_for(std::chrono::microseconds(100));
      std::this_thread::yield();
    }
  }

  void* native_stream() const override { return stream(); }

 private:
  CUstream stream() const { return stream_.get(); }

  static std::pair<std::size_t, std::size_t> free_and_total_bytes() {
    std::pair<std::size_t, std::size_t> bytes;
    RANKSWEEP_CUDA(cuMemGetInfo, &bytes.first, &bytes.second);
    return bytes;
  }

  Owned<CUgraph> record(const Enqueue& calls) {
    // Thread-local, because NCCL's own threads may allocate meanwhile.
    RANKSWEEP_CUDA(cuStreamBeginCapture, stream(), CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    std::exception_ptr first_error;
    try {
      calls();
    } catch (...) {
      first_error = std::current_exception();
    }
    // The stream is unusable until the capture has ended, whatever went wrong.
    CUgraph recorded = nullptr;
    const CUresult ended = driver().cuStreamEndCapture(stream(), &recorded);
    Owned<CUgraph> graph(recorded, driver().cuGraphDestroy);
    if (first_error) std::rethrow_exception(first_error);
    driver().check(ended, "cuStreamEndCapture");
    return graph;
  }

  PrimaryContext context_;
  Owned<CUstream> stream_ = make_stream();
  Owned<CUevent> start_ = make_event();
  Owned<CUevent> stop_ = make_event();
};

}  // namespace

std::unique_ptr<Device> make_cuda_device(int ordinal) {
  return std::make_unique<CudaDevice>(ordinal);
}

}  // namespace ranksweep
