// Kernel launches, their attributes, and occupancy.

#include <cstring>
#include <span>

#include "tests/sim/driver/call.hpp"
#include "tests/sim/driver/function.hpp"
#include "tests/sim/ptx/grid.hpp"

using namespace sim;

namespace {

ptx::Launch read_config(const CUlaunchConfig* config, const Context& context) {
  require(config != nullptr, CUDA_ERROR_INVALID_VALUE);
  ptx::Launch launch{{config->gridDimX, config->gridDimY, config->gridDimZ},
                     {config->blockDimX, config->blockDimY, config->blockDimZ},
                     config->sharedMemBytes};
  for (const CUlaunchAttribute& attribute : std::span(config->attrs, config->numAttrs)) {
    const CUlaunchAttributeValue& value = attribute.value;
    switch (attribute.id) {
      case CU_LAUNCH_ATTRIBUTE_IGNORE: break;
      case CU_LAUNCH_ATTRIBUTE_COOPERATIVE: launch.cooperative = value.cooperative != 0; break;
      case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
        launch.cluster = {value.clusterDim.x, value.clusterDim.y, value.clusterDim.z};
        launch.has_clusters = true;
        break;
      case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION:
        launch.programmatic = value.programmaticStreamSerializationAllowed != 0;
        break;
      default: throw Failure(CUDA_ERROR_NOT_SUPPORTED, "this launch attribute is not simulated");
    }
  }
  require(context.architecture >= 90 || !(launch.has_clusters || launch.programmatic),
          CUDA_ERROR_NOT_SUPPORTED, "clusters and programmatic launches need sm_90");
  return launch;
}

void check_shape(const Function& function, const ptx::Launch& launch) {
  const ptx::Extent& grid = launch.grid;
  const ptx::Extent& block = launch.block;
  require(grid.volume() > 0 && grid.x <= 0x7fffffff && grid.y <= 65535 && grid.z <= 65535,
          CUDA_ERROR_INVALID_VALUE, "the grid is empty or too large");
  require(
      block.volume() > 0 && block.volume() <= function.kernel.bounds.max_threads && block.z <= 64,
      CUDA_ERROR_INVALID_VALUE, "the block is empty or too large for the kernel");
  require(launch.shared_bytes <= function.dynamic_shared_limit, CUDA_ERROR_INVALID_VALUE,
          "more dynamic shared memory than the function's limit");
}

std::uint64_t largest_cluster(const Function& function, const Context& context) {
  return std::min<std::uint64_t>({function.allows_large_clusters ? 16U : 8U,
                                  function.kernel.bounds.max_cluster,
                                  static_cast<std::uint64_t>(context.sms)});
}

// Takes the kernel's own cluster size where the launch gives none.
void settle_clusters(const Function& function, ptx::Launch& launch, const Context& context) {
  const ptx::Bounds& bounds = function.kernel.bounds;
  if (bounds.cluster) {
    require(!launch.has_clusters || launch.cluster == *bounds.cluster,
            CUDA_ERROR_INVALID_CLUSTER_SIZE, "the kernel was compiled for another cluster size");
    launch.cluster = *bounds.cluster;
    launch.has_clusters = true;
  }
  require(launch.has_clusters || !bounds.needs_clusters, CUDA_ERROR_INVALID_CLUSTER_SIZE,
          "the kernel must be launched in clusters");
  const auto [x, y, z] = launch.cluster;
  require(
      x * y * z > 0 && launch.grid.x % x == 0 && launch.grid.y % y == 0 && launch.grid.z % z == 0,
      CUDA_ERROR_INVALID_CLUSTER_SIZE, "the clusters do not divide the grid");
  require(x * y * z <= largest_cluster(function, context), CUDA_ERROR_INVALID_CLUSTER_SIZE,
          "the cluster is too large");
}

std::vector<std::byte> freeze_arguments(const ptx::Kernel& kernel, void** arguments) {
  std::vector<std::byte> frozen(kernel.parameter_bytes);
  for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
    if (arguments == nullptr || arguments[i] == nullptr) {
      throw Failure(CUDA_ERROR_INVALID_VALUE, "a kernel argument is missing");
    }
    std::memcpy(&frozen[kernel.parameters[i].offset], arguments[i], kernel.parameters[i].bytes);
  }
  return frozen;
}

}  // namespace

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction handle, int threads,
                                                     size_t shared_bytes) {
  return context_call([&](Context&) {
    const auto function = Functions::get(handle);
    require(threads > 0, CUDA_ERROR_INVALID_VALUE);
    const ptx::Launch launch{.block = {static_cast<std::uint64_t>(threads), 1, 1},
                             .shared_bytes = shared_bytes};
    const bool fits = launch.block.x <= function->kernel.bounds.max_threads &&
                      shared_bytes <= function->dynamic_shared_limit;
    out(blocks) = fits ? static_cast<int>(ptx::resident_blocks(function->kernel, launch, 1)) : 0;
  });
}

CUresult cuOccupancyMaxPotentialClusterSize(int* blocks, CUfunction handle,
                                            const CUlaunchConfig* config) {
  return context_call([&](Context& context) {
    const auto function = Functions::get(handle);
    check_shape(*function, read_config(config, context));
    out(blocks) = static_cast<int>(largest_cluster(*function, context));
  });
}

CUresult cuOccupancyMaxActiveClusters(int* clusters, CUfunction handle,
                                      const CUlaunchConfig* config) {
  return context_call([&](Context& context) {
    const auto function = Functions::get(handle);
    ptx::Launch launch = read_config(config, context);
    check_shape(*function, launch);
    settle_clusters(*function, launch, context);
    require(launch.has_clusters, CUDA_ERROR_INVALID_CLUSTER_SIZE, "no cluster size is given");
    out(clusters) = static_cast<int>(ptx::resident_blocks(function->kernel, launch, context.sms) /
                                     launch.cluster.volume());
  });
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction handle, void** arguments,
                          void** extra) {
  return context_call([&](Context& context) {
    require(extra == nullptr, CUDA_ERROR_NOT_SUPPORTED, "packed arguments are not simulated");
    const auto function = Functions::get(handle);
    ptx::Launch launch = read_config(config, context);
    const auto stream = Stream::find(config->hStream);
    launch.parameters = freeze_arguments(function->kernel, arguments);
    check_shape(*function, launch);
    settle_clusters(*function, launch, context);
    require(!launch.cooperative ||
                launch.grid.volume() <= ptx::resident_blocks(function->kernel, launch, context.sms),
            CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, "the blocks cannot all be resident");
    function->finish_loading(context);
    if (function->is_opaque) return stream->submit(opaque_kernel(function->kernel.name));
    stream->submit({OperationKind::kernel, function->kernel.name, 0, [=](Execution& execution) {
                      require(!function->unloaded, CUDA_ERROR_ILLEGAL_ADDRESS,
                              "its module has been unloaded");
                      ptx::run_grid(function->kernel, launch, execution);
                    }});
  });
}

CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** arguments, void** extra) {
  const CUlaunchConfig config{grid_x,  grid_y,  grid_z,       block_x,
                              block_y, block_z, shared_bytes, stream};
  return cuLaunchKernelEx(&config, handle, arguments, extra);
}
