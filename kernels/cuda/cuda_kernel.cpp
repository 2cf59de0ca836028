#include "kernels/cuda/cuda_objects.hpp"

#include <array>

#include "core/errors.hpp"
#include "kernels/cache.hpp"

namespace ranksweep {
namespace {

constexpr std::size_t largest_portable_cluster = 8;

Owned<CUmodule> load_module(const fs::path& cache_entry) {
  // The driver takes no length, so only checked bytes may reach it.
  const auto cubin = KernelCache::read(cache_entry);
  if (!cubin) throw Error("the cached kernel {} is gone or damaged", cache_entry.string());
  CUmodule loaded = nullptr;
  RANKSWEEP_CUDA(cuModuleLoadData, &loaded, cubin->data());
  return {loaded, driver().cuModuleUnload};
}

/// A grid as the driver takes it. It has no attribute that the grid does not ask for.
class LaunchConfig {
 public:
  explicit LaunchConfig(const Grid& grid, CUstream stream = nullptr)
      : config_{grid.blocks.x,  grid.blocks.y,  grid.blocks.z,     grid.threads.x,
                grid.threads.y, grid.threads.z, grid.shared_bytes, stream} {
    if (const Extent& cluster = grid.cluster; cluster.count() > 1) {
      add(CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION).clusterDim = {cluster.x, cluster.y, cluster.z};
    }
    if (grid.cooperative) add(CU_LAUNCH_ATTRIBUTE_COOPERATIVE).cooperative = 1;
    if (grid.programmatic) {
      add(CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
          .programmaticStreamSerializationAllowed = 1;
    }
  }
  LaunchConfig(const LaunchConfig&) = delete;
  LaunchConfig& operator=(const LaunchConfig&) = delete;

  const CUlaunchConfig* get() const { return &config_; }

 private:
  CUlaunchAttributeValue& add(CUlaunchAttributeID id) {
    config_.attrs = attributes_.data();
    CUlaunchAttribute& attribute = attributes_.at(config_.numAttrs++);
    attribute.id = id;
    return attribute.value;
  }

  CUlaunchConfig config_;
  std::array<CUlaunchAttribute, 3> attributes_{};
};

class CudaKernel final : public LoadedKernel {
 public:
  CudaKernel(CUdevice device, const fs::path& cache_entry, const std::string& entry)
      : device_(device), module_(load_module(cache_entry)) {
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

  std::string why_unsupported(const Grid& grid, bool blocks_wait) override {
    const std::size_t most_threads = of_function(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    if (grid.threads.count() > most_threads) {
      throw Error("a block of {} threads is too large; this kernel allows {}", grid.threads.count(),
                  most_threads);
    }
    if (std::string lack = find_lacking_feature(grid); !lack.empty()) return lack;
    grant(grid);
    if (grid.cluster.count() > largest_portable_cluster &&
        grid.cluster.count() > largest_cluster(grid)) {
      return fmt::format("a cluster of {} blocks is too large for this GPU, which takes {}",
                         grid.cluster.count(), largest_cluster(grid));
    }
    if ((blocks_wait || grid.cooperative) && grid.blocks.count() > resident_blocks(grid)) {
      return fmt::format("its {} blocks must be resident together, and this GPU holds {}",
                         grid.blocks.count(), resident_blocks(grid));
    }
    return "";
  }

  void launch(Stream& stream, const Grid& grid, void** arguments) override {
    grant(grid);
    const LaunchConfig config(grid, static_cast<CUstream>(stream.native()));
    RANKSWEEP_CUDA(cuLaunchKernelEx, config.get(), function_, arguments, nullptr);
  }

 private:
  std::size_t of_device(CUdevice_attribute which) const {
    return static_cast<std::size_t>(driver().attribute(which, device_));
  }

  std::size_t of_function(CUfunction_attribute which) const {
    int value = 0;
    RANKSWEEP_CUDA(cuFuncGetAttribute, &value, which, function_);
    return static_cast<std::size_t>(value);
  }

  std::string find_lacking_feature(const Grid& grid) const {
    if (grid.cluster.count() > 1 && of_device(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH) == 0) {
      return "this GPU has no clusters, which came with sm_90";
    }
    if (grid.cooperative && of_device(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH) == 0) {
      return "this GPU has no cooperative launch";
    }
    if (grid.programmatic) {
      if (of_device(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) < 9) {
        return "this GPU has no programmatic dependent launch, which came with sm_90";
      }
      // Before that, a graph has no edge for it.
      int version = 0;
      RANKSWEEP_CUDA(cuDriverGetVersion, &version);
      if (version < 12030) return "programmatic dependent launch needs a driver for CUDA 12.3";
    }
    if (grid.shared_bytes == 0) return "";
    const std::size_t bytes = grid.shared_bytes + of_function(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    const std::size_t most = of_device(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    if (bytes <= most) return "";
    return fmt::format("a block needs {} bytes of shared memory, and this GPU has {}", bytes, most);
  }

  /// Lifts the limits that a kernel has unless it asks.
  void grant(const Grid& grid) {
    if (grid.shared_bytes > granted_shared_bytes_) {
      RANKSWEEP_CUDA(cuFuncSetAttribute, function_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                     static_cast<int>(grid.shared_bytes));
      granted_shared_bytes_ = grid.shared_bytes;
    }
    if (grid.cluster.count() > largest_portable_cluster && !has_large_clusters_) {
      RANKSWEEP_CUDA(cuFuncSetAttribute, function_,
                     CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
      has_large_clusters_ = true;
    }
  }

  std::size_t largest_cluster(const Grid& grid) const {
    const LaunchConfig shape({grid.blocks, grid.threads, grid.shared_bytes});
    int blocks = 0;
    RANKSWEEP_CUDA(cuOccupancyMaxPotentialClusterSize, &blocks, function_, shape.get());
    return static_cast<std::size_t>(blocks);
  }

  std::size_t resident_blocks(const Grid& grid) const {
    int count = 0;
    if (grid.cluster.count() > 1) {
      const LaunchConfig shape({grid.blocks, grid.threads, grid.shared_bytes, grid.cluster});
      RANKSWEEP_CUDA(cuOccupancyMaxActiveClusters, &count, function_, shape.get());
      return static_cast<std::size_t>(count) * grid.cluster.count();
    }
    RANKSWEEP_CUDA(cuOccupancyMaxActiveBlocksPerMultiprocessor, &count, function_,
                   static_cast<int>(grid.threads.count()), grid.shared_bytes);
    return static_cast<std::size_t>(count) * of_device(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  }

  CUdevice device_;
  Owned<CUmodule> module_;
  CUfunction function_ = nullptr;
  unsigned granted_shared_bytes_ = 0;
  bool has_large_clusters_ = false;
};

}  // namespace

std::unique_ptr<LoadedKernel> load_cuda_kernel(CUdevice device, const fs::path& cache_entry,
                                               const std::string& entry) {
  return std::make_unique<CudaKernel>(device, cache_entry, entry);
}

}  // namespace ranksweep
