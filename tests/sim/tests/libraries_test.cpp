#include <cublas_v2.h>
#include <cupti.h>

#include "tests/sim/libraries/cupti_records.hpp"
#include "tests/sim/tests/rig.hpp"

extern "C" {
int nvmlInit_v2();
int nvmlDeviceGetHandleByPciBusId_v2(const char*, void**);
int nvmlDeviceGetCurrentClocksEventReasons(void*, unsigned long long*);
int nvmlDeviceGetComputeRunningProcesses_v3(void*, unsigned*, void*);
}

namespace sim::test {
namespace {

std::vector<std::string> traced;

// Small enough that a flush needs several buffers.
void lend_buffer(std::uint8_t** buffer, std::size_t* size, std::size_t* /*max_records*/) {
  alignas(8) static std::uint8_t storage[sizeof(KernelRecord) + 8];
  *buffer = storage;
  *size = sizeof storage;
}

void read_buffer(CUcontext, std::uint32_t, std::uint8_t* buffer, std::size_t, std::size_t used) {
  const auto note = [](const std::string& name, const auto* record) {
    traced.push_back(name + ' ' + std::to_string(record->end - record->start) +
                     (record->graphNodeId != 0 ? " in a graph" : ""));
  };
  CUpti_Activity* record = nullptr;
  while (cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS) {
    if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
      note("memset", reinterpret_cast<CUpti_ActivityMemset4*>(record));
    } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
      note("copy", reinterpret_cast<CopyRecord*>(record));
    } else {
      const auto* kernel = reinterpret_cast<KernelRecord*>(record);
      note(kernel->name, kernel);
    }
  }
}

TEST(Cupti, RecordsBusyTimeWithoutLaunchGaps) {
  on_gpus(1, {{"CLOCK", "virtual"}, {"LAUNCH_GAP_NS", "500"}}, [](Gpu& gpu) {
    const auto kernel = gpu.load("KERNEL() {}");
    const auto buffer = gpu.allocate(256);
    EXPECT_OK(cuptiActivityRegisterCallbacks(lend_buffer, read_buffer));
    for (const auto kind : {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                            CUPTI_ACTIVITY_KIND_MEMSET}) {
      EXPECT_OK(cuptiActivityEnable(kind));
    }
    EXPECT_OK(cuMemsetD8Async(buffer, 0, 256, gpu.stream));
    EXPECT_OK(cuGraphLaunch(gpu.capture([&] { gpu.launch(kernel, {}); }), gpu.stream));
    gpu.download<int>(buffer, 1);
    EXPECT_OK(cuptiActivityFlushAll(0));
    const std::vector<std::string> expected{"memset 1020", "kernel 1000 in a graph", "copy 1000"};
    EXPECT_EQ(traced, expected);
  });
}

TEST(Cupti, RecordsEveryBranchAndCublasOnAnyStream) {
  on_gpus(1, {{"CLOCK", "virtual"}}, [](Gpu& gpu) {
    const Gpu side;
    const auto spin = gpu.load(spin_kernel);
    const auto at = gpu.upload<float>({3, 0});
    const float one = 1;
    cublasHandle_t blas = nullptr;
    EXPECT_OK(cublasCreate(&blas));
    EXPECT_OK(cublasSetStream(blas, side.stream));
    EXPECT_OK(cuptiActivityRegisterCallbacks(lend_buffer, read_buffer));
    EXPECT_OK(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL));
    const auto both = [&] {
      EXPECT_OK(side.follow(gpu));
      EXPECT_OK(gpu.launch(spin, {}, 4000U));
      EXPECT_OK(cublasGemmEx(blas, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, &one, as_pointer(at),
                             CUDA_R_32F, 1, as_pointer(at), CUDA_R_32F, 1, &one, as_pointer(at + 4),
                             CUDA_R_32F, 1, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
      EXPECT_OK(gpu.follow(side));
    };
    both();
    EXPECT_OK(cuGraphLaunch(gpu.capture(both), gpu.stream));
    EXPECT_EQ(gpu.download<float>(at + 4, 1)[0], 18);
    EXPECT_OK(cuptiActivityFlushAll(0));
    std::ranges::sort(traced);
    const std::vector<std::string> expected{"kernel 5000", "kernel 5000 in a graph",
                                            "simulated_gemm 1000",
                                            "simulated_gemm 1000 in a graph"};
    EXPECT_EQ(traced, expected);
  });
}

TEST(Cupti, CanBeHeldByAProfiler) {
  in_processes(1, {{"CUPTI_BUSY", "1"}}, [](int) {
    CUpti_SubscriberHandle subscriber = nullptr;
    EXPECT_EQ(cuptiSubscribe(&subscriber, nullptr, nullptr), 39);
  });
}

TEST(Nvml, ReportsFaultsOnTheChosenGpu) {
  on_gpus(2, {{"THROTTLED", "1"}, {"FOREIGN_PROCESS", "0"}}, [](Gpu& gpu) {
    char bus[16];
    void* device = nullptr;
    unsigned long long reasons = 0;
    unsigned processes = 0;
    EXPECT_OK(cuDeviceGetPCIBusId(bus, sizeof bus, gpu.rank));
    EXPECT_OK(nvmlInit_v2());
    EXPECT_OK(nvmlDeviceGetHandleByPciBusId_v2(bus, &device));
    EXPECT_OK(nvmlDeviceGetCurrentClocksEventReasons(device, &reasons));
    EXPECT_EQ(nvmlDeviceGetComputeRunningProcesses_v3(device, &processes, nullptr), 7);
    EXPECT_EQ((reasons & 0xec) != 0, gpu.rank == 1);
    EXPECT_EQ(processes, gpu.rank == 0 ? 2U : 1U);
  });
}

TEST(Cublas, MultipliesTransposedMatricesInAGraph) {
  on_gpu([](Gpu& gpu) {
    cublasHandle_t blas = nullptr;
    EXPECT_OK(cublasCreate(&blas));
    EXPECT_OK(cublasSetStream(blas, gpu.stream));
    // Column-major bf16: [1 3; 2 4].
    void* matrix = as_pointer(gpu.upload<std::uint16_t>({0x3f80, 0x4000, 0x4040, 0x4080}));
    const auto c = gpu.allocate(4 * sizeof(float));
    const float alpha = 2, beta = 0;
    const auto product = [&](cublasOperation_t left, cublasOperation_t right) {
      const auto graph = gpu.capture([&] {
        EXPECT_OK(cublasGemmEx(blas, left, right, 2, 2, 2, &alpha, matrix, CUDA_R_16BF, 2, matrix,
                               CUDA_R_16BF, 2, &beta, as_pointer(c), CUDA_R_32F, 2,
                               CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
      });
      EXPECT_OK(cuGraphLaunch(graph, gpu.stream));
      return gpu.download<float>(c, 4);
    };
    EXPECT_EQ(product(CUBLAS_OP_N, CUBLAS_OP_N), (std::vector<float>{14, 20, 30, 44}));
    EXPECT_EQ(product(CUBLAS_OP_T, CUBLAS_OP_N), (std::vector<float>{10, 22, 22, 50}));
    EXPECT_EQ(product(CUBLAS_OP_N, CUBLAS_OP_T), (std::vector<float>{20, 28, 28, 40}));
  });
}

}  // namespace
}  // namespace sim::test
