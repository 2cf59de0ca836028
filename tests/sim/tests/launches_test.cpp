// Clusters, cooperative and programmatic launches, and what the driver refuses of them.

#include <gmock/gmock.h>

#include "tests/sim/tests/rig.hpp"

namespace sim::test {
namespace {

CUlaunchAttribute in_clusters(unsigned blocks) {
  return {.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, .value = {.clusterDim = {blocks, 1, 1}}};
}

const CUlaunchAttribute cooperatively{.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
                                      .value = {.cooperative = 1}};
const CUlaunchAttribute programmatically{
    .id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
    .value = {.programmaticStreamSerializationAllowed = 1}};

CUresult launch_with(const Gpu& gpu, CUfunction kernel, Shape shape, CUlaunchAttribute attribute,
                     CUdeviceptr argument = 0) {
  const CUlaunchConfig config{shape.blocks, 1,          1, shape.threads, 1, 1, shape.shared_bytes,
                              gpu.stream,   &attribute, 1};
  void* arguments[] = {&argument};
  return cuLaunchKernelEx(&config, kernel, arguments, nullptr);
}

// Each block reads the number of the next one in its cluster from that block's shared memory.
std::string neighbour_kernel(const std::string& before_exit) {
  return R"(
    KERNEL(unsigned* out) {
      __shared__ unsigned number;
      number = blockIdx.x;
      __cluster_barrier_arrive();
      __cluster_barrier_wait();
      const unsigned next = (__clusterRelativeBlockRank() + 1) % __clusterSizeInBlocks();
      out[blockIdx.x] = *(unsigned*)__cluster_map_shared_rank(&number, next);)" +
         before_exit + "}";
}

TEST(Launches, ABlockReadsItsClustersSharedMemoryUntilItsOwnerExits) {
  on_gpu([](Gpu& gpu) {
    const auto out = gpu.allocate(6 * sizeof(unsigned));
    const auto careful =
        gpu.load(neighbour_kernel("__cluster_barrier_arrive(); __cluster_barrier_wait();"));
    EXPECT_OK(launch_with(gpu, careful, {6, 40}, in_clusters(3), out));
    EXPECT_THAT(gpu.download<unsigned>(out, 6), testing::ElementsAre(1, 2, 0, 4, 5, 3));
    EXPECT_OK(launch_with(gpu, gpu.load(neighbour_kernel("")), {6, 1}, in_clusters(3), out));
    EXPECT_EQ(gpu.synchronise(), CUDA_ERROR_LAUNCH_FAILED);
  });
}

TEST(Launches, AClusterMustSuitTheGridAndTheKernel) {
  on_gpu([](Gpu& gpu) {
    constexpr CUresult refused = CUDA_ERROR_INVALID_CLUSTER_SIZE;
    const auto any = gpu.load("KERNEL() {}");
    EXPECT_EQ(launch_with(gpu, any, {5}, in_clusters(2)), refused);
    EXPECT_EQ(launch_with(gpu, any, {32}, in_clusters(16)), refused);
    EXPECT_OK(cuFuncSetAttribute(any, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1));
    EXPECT_OK(launch_with(gpu, any, {32}, in_clusters(16)));
    EXPECT_EQ(launch_with(gpu, any, {32}, in_clusters(32)), refused);

    const auto pairs = gpu.load(R"(extern "C" __global__ void __cluster_dims__(2) kernel() {})");
    EXPECT_OK(gpu.launch(pairs, {4}));
    EXPECT_EQ(gpu.launch(pairs, {3}), refused);
    EXPECT_EQ(launch_with(gpu, pairs, {4}, in_clusters(4)), refused);
  });
}

TEST(Launches, ACooperativeGridMustBeResident) {
  on_gpus(1, {{"SMS", "3"}}, [](Gpu& gpu) {
    const auto kernel = gpu.load("KERNEL() {}");
    int blocks = 0;
    EXPECT_OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, 1024, 0));
    EXPECT_EQ(blocks, 2);
    EXPECT_OK(launch_with(gpu, kernel, {6, 1024}, cooperatively));
    EXPECT_EQ(launch_with(gpu, kernel, {7, 1024}, cooperatively), 720);
    EXPECT_EQ(launch_with(gpu, kernel, {13, 32, 48 << 10}, cooperatively), 720);
  });
}

TEST(Launches, AmpereHasNeitherClustersNorProgrammaticLaunches) {
  on_gpus(1, {{"ARCH", "80"}}, [](Gpu& gpu) {
    CUmodule module = nullptr;
    CUfunction kernel = nullptr;
    EXPECT_OK(cuModuleLoadData(&module, compile("KERNEL() {}", "sm_80").data()));
    EXPECT_OK(cuModuleGetFunction(&kernel, module, "kernel"));
    EXPECT_EQ(launch_with(gpu, kernel, {2}, in_clusters(2)), CUDA_ERROR_NOT_SUPPORTED);
    EXPECT_EQ(launch_with(gpu, kernel, {2}, programmatically), CUDA_ERROR_NOT_SUPPORTED);
  });
}

TEST(Launches, AnOpaqueCubinsKernelTakesItsTimeAndComputesNothing) {
  on_gpus(1, {{"CLOCK", "virtual"}, {"OPAQUE_CUBINS", "1"}}, [](Gpu& gpu) {
    const std::string source = "KERNEL(int* x) { *x = 2; }";
    CUmodule module = nullptr;
    CUfunction opaque = nullptr;
    EXPECT_OK(cuModuleLoadData(&module, compile(source, "sm_90", false).data()));
    EXPECT_OK(cuModuleGetFunction(&opaque, module, "kernel"));
    const auto at = gpu.upload<int>({1});
    EXPECT_EQ(gpu.nanoseconds([&] { EXPECT_OK(gpu.launch(opaque, {}, at)); }), 1000);
    EXPECT_EQ(gpu.download<int>(at, 1), std::vector{1});
    EXPECT_OK(gpu.launch(gpu.load(source), {}, at));
    EXPECT_EQ(gpu.download<int>(at, 1), std::vector{2});
  });
}

}  // namespace
}  // namespace sim::test
