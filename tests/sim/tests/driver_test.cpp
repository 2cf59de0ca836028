#include <thread>

#include "tests/sim/tests/rig.hpp"

#if CUDA_VERSION < 12040
extern "C" CUresult cuFuncGetParamInfo(CUfunction, std::size_t, std::size_t*, std::size_t*);
#endif

namespace sim::test {
namespace {

constexpr const char* store_kernel = "KERNEL(int* out, int value) { out[threadIdx.x] = value; }";

TEST(Driver, NeedsADeviceAndACurrentContext) {
  in_processes(1, {{"GPUS", "0"}}, [](int) { EXPECT_EQ(cuInit(0), 100); });
  on_gpu([](Gpu&) { std::thread([] { EXPECT_EQ(cuCtxSynchronize(), 201); }).join(); });
}

TEST(Driver, VisibleDevicesKeepTheirIdentity) {
  const Switches switches{{"GPUS", "3"}, {"ARCH", "80,86,90"}, {"CUDA_VISIBLE_DEVICES", "1,7,0"}};
  on_gpus(1, switches, [](Gpu&) {
    int count = 0, minor = 0;
    char bus[16];
    EXPECT_OK(cuDeviceGetCount(&count));
    EXPECT_OK(cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0));
    EXPECT_OK(cuDeviceGetPCIBusId(bus, sizeof bus, 0));
    EXPECT_EQ(count, 1);
    EXPECT_EQ(minor, 6);
    EXPECT_STREQ(bus, "0000:19:00.0");
  });
}

TEST(Driver, MemoryIsPoisonedBoundedAndFinite) {
  on_gpus(1, {{"MEMORY", "6000000000"}}, [](Gpu& gpu) {
    constexpr std::size_t size = 5'000'000'000;
    CUdeviceptr large = gpu.allocate(size), second = 0;
    EXPECT_EQ(gpu.download<int>(large + size - 4, 1)[0], 0x7f7f7f7f);
    EXPECT_EQ(cuMemsetD8Async(large + size - 4, 0, 5, gpu.stream), 1);
    EXPECT_EQ(cuMemAlloc(&second, size), 2);
    EXPECT_OK(cuMemFree(large));
    EXPECT_EQ(cuMemFree(large), 1);
    EXPECT_OK(cuMemAlloc(&second, size));
  });
}

TEST(Driver, CubinsCarryTheirPtxOnlyWithLineInfo) {
  on_gpu([](Gpu&) {
    CUmodule module = nullptr;
    const auto cubin = compile(store_kernel);
    EXPECT_NE(cubin.find(".nv_debug_ptx_txt"), std::string::npos);
    EXPECT_OK(cuModuleLoadData(&module, cubin.data()));
    EXPECT_EQ(cuModuleLoadData(&module, compile(store_kernel, "sm_90", false).data()), 200);
    EXPECT_EQ(cuModuleLoadData(&module, compile(store_kernel, "sm_80").data()), 209);
  });
}

TEST(Driver, LoadsPtxForThisGpuOrAnEarlierOne) {
  on_gpu([](Gpu& gpu) {
    CUmodule module = nullptr;
    CUfunction kernel = nullptr;
    EXPECT_EQ(cuModuleLoadData(&module, "some text"), 200);
    EXPECT_EQ(cuModuleLoadData(&module, compile(store_kernel, "compute_100").data()), 218);
    EXPECT_OK(cuModuleLoadData(&module, compile(store_kernel, "compute_80").data()));
    EXPECT_OK(cuModuleGetFunction(&kernel, module, "kernel"));
    const auto buffer = gpu.allocate(4);
    EXPECT_OK(gpu.launch(kernel, {}, buffer, 7));
    EXPECT_EQ(gpu.download<int>(buffer, 1)[0], 7);
  });
}

TEST(Driver, SeveralBlocksAreOpenedBySomeOfTheRanks) {
  on_gpus(3, {}, [](Gpu& gpu) {
    for (int block = 0; block < 3; ++block) {
      CUipcMemHandle handle{};
      EXPECT_OK(cuIpcGetMemHandle(&handle, gpu.upload<int>({10 * block + gpu.rank})));
      EXPECT_OK(gpu.synchronise());
      const auto handles = meet({handle.reserved, sizeof handle});
      if (gpu.rank == block) continue;
      const int peer = 3 - block - gpu.rank;
      handles[static_cast<std::size_t>(peer)].copy(handle.reserved, sizeof handle);
      CUdeviceptr opened = 0;
      EXPECT_OK(cuIpcOpenMemHandle(&opened, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
      EXPECT_EQ(gpu.download<int>(opened, 1)[0], 10 * block + peer);
    }
    meet();
  });
}

TEST(Driver, RefusesUnknownInstructionsByName) {
  on_gpu([](Gpu&) {
    CUmodule module = nullptr;
    const auto cubin = compile("KERNEL() { asm volatile(\"pmevent 1;\"); }");
    testing::internal::CaptureStderr();
    EXPECT_EQ(cuModuleLoadData(&module, cubin.data()), 218);
    EXPECT_NE(testing::internal::GetCapturedStderr().find("pmevent"), std::string::npos);
  });
}

TEST(Driver, DescribesParametersAndChecksLaunches) {
  on_gpu([](Gpu& gpu) {
    const auto kernel = gpu.load("KERNEL(char, double) {}");
    std::size_t offset = 0, size = 0;
    EXPECT_OK(cuFuncGetParamInfo(kernel, 1, &offset, &size));
    EXPECT_EQ(std::pair(offset, size), std::pair(8UL, 8UL));
    EXPECT_EQ(cuFuncGetParamInfo(kernel, 2, &offset, &size), 1);
    EXPECT_EQ(gpu.launch(kernel, {0, 1}, 'a', 1.0), 1);
    EXPECT_EQ(gpu.launch(kernel, {1, 1025}, 'a', 1.0), 1);
    EXPECT_EQ(gpu.launch(kernel, {1, 1, 65536}, 'a', 1.0), 1);
    EXPECT_OK(cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 65536));
    EXPECT_OK(gpu.launch(kernel, {1, 1, 65536}, 'a', 1.0));
  });
}

TEST(Driver, KernelFaultsAreSticky) {
  const std::map<std::string, int> faults{
      {"p[4] = 1;", 700}, {"*(int*)((char*)p + 2) = 1;", 716}, {"__trap();", 719}};
  for (const auto& fault : faults) {
    on_gpu([&](Gpu& gpu) {
      EXPECT_OK(gpu.launch(gpu.load("KERNEL(int* p) {" + fault.first + "}"), {}, gpu.allocate(16)));
      CUdeviceptr later = 0;
      EXPECT_EQ(gpu.synchronise(), fault.second);
      EXPECT_EQ(cuMemAlloc(&later, 16), fault.second);
    });
  }
}

TEST(Driver, StreamsAreAsynchronousAndPageableCopiesAreStaged) {
  on_gpu([](Gpu& gpu) {
    CUevent event = nullptr;
    float elapsed = 0;
    EXPECT_OK(cuEventCreate(&event, 0));
    EXPECT_EQ(cuEventElapsedTime(&elapsed, event, event), 400);
    volatile int* gate = gpu.shut_gate();
    std::vector<int> values{1};
    const auto buffer = gpu.upload(values);
    values[0] = 2;
    EXPECT_OK(cuEventRecord(event, gpu.stream));
    EXPECT_EQ(cuStreamQuery(gpu.stream), 600);
    EXPECT_EQ(cuEventQuery(event), 600);
    EXPECT_EQ(cuEventElapsedTime(&elapsed, event, event), 600);
    *gate = 1;
    EXPECT_EQ(gpu.download<int>(buffer, 1)[0], 1);
    EXPECT_OK(cuEventQuery(event));
  });
}

TEST(Capture, FreezesArgumentsAndRunsNothing) {
  on_gpu([](Gpu& gpu) {
    const auto kernel = gpu.load(store_kernel);
    const auto buffer = gpu.upload<int>({0});
    const auto graph = gpu.capture([&] { EXPECT_OK(gpu.launch(kernel, {}, buffer, 7)); });
    EXPECT_EQ(gpu.download<int>(buffer, 1)[0], 0);
    EXPECT_OK(cuGraphLaunch(graph, gpu.stream));
    EXPECT_EQ(gpu.download<int>(buffer, 1)[0], 7);
    EXPECT_OK(cuMemFree(buffer));
    EXPECT_OK(cuGraphLaunch(graph, gpu.stream));
    EXPECT_EQ(gpu.synchronise(), 700);
  });
}

TEST(Capture, IllegalCallsSpoilIt) {
  on_gpu([](Gpu& gpu) {
    CUdeviceptr buffer = gpu.allocate(16), other = 0;
    const std::function<CUresult()> calls[] = {
        [&] { return gpu.synchronise(); }, [&] { return cuStreamQuery(gpu.stream); },
        cuCtxSynchronize, [&] { return cuMemAlloc(&other, 16); },
        [&] { return cuMemFree(buffer); }};
    for (const auto& call : calls) {
      CUgraph graph = nullptr;
      EXPECT_OK(cuStreamBeginCapture(gpu.stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
      EXPECT_EQ(call(), 900);
      EXPECT_EQ(cuMemsetD8Async(buffer, 0, 16, gpu.stream), 901);
      EXPECT_EQ(cuStreamEndCapture(gpu.stream, &graph), 901);
      EXPECT_EQ(graph, nullptr);
    }
  });
}

TEST(Capture, BelongsToItsThreadAndGivesEventsNoTime) {
  on_gpu([](Gpu& gpu) {
    CUevent event = nullptr;
    CUgraph graph = nullptr;
    float elapsed = 0;
    EXPECT_OK(cuEventCreate(&event, 0));
    EXPECT_OK(cuStreamBeginCapture(gpu.stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    EXPECT_OK(cuEventRecord(event, gpu.stream));
    EXPECT_EQ(cuEventQuery(event), 907);
    std::thread([&] {
      Gpu().allocate(16);
      EXPECT_EQ(cuStreamEndCapture(gpu.stream, &graph), 908);
    }).join();
    EXPECT_EQ(cuEventElapsedTime(&elapsed, event, event), 1);
  });
}

TEST(VirtualClock, ChargesForOperationsAndCacheMisses) {
  on_gpus(1, {{"CLOCK", "virtual"}}, [](Gpu& gpu) {
    constexpr std::size_t l2 = 256 << 10;
    const auto buffer = gpu.allocate(2 * l2);
    const auto kernel = gpu.load(store_kernel);
    const auto clear = [&](std::size_t bytes) {
      return gpu.nanoseconds([&] { cuMemsetD8Async(buffer, 0, bytes, gpu.stream); });
    };
    EXPECT_EQ(gpu.nanoseconds([&] { gpu.launch(kernel, {1, 64}, buffer, 1); }), 1020);
    EXPECT_EQ(clear(l2), 1000 + 10 * 2046);
    EXPECT_EQ(clear(l2), 1000);
    EXPECT_EQ(clear(l2 + 1), 1010);
    EXPECT_EQ(clear(l2 + 1), 1000 + 10 * 2049);
  });
}

TEST(VirtualClock, ChargesForTimersAndLaunchGapsButNotForPolling) {
  on_gpus(1, {{"CLOCK", "virtual"}, {"LAUNCH_GAP_NS", "300"}}, [](Gpu& gpu) {
    const auto spin = gpu.load(spin_kernel);
    const auto twice = [&] {
      for (const unsigned ns : {500U, 250000U}) gpu.launch(spin, {3, 64}, ns);
    };
    const auto graph = gpu.capture(twice);
    EXPECT_EQ(gpu.nanoseconds(twice), 252500 + 600);
    EXPECT_EQ(gpu.nanoseconds([&] { cuGraphLaunch(graph, gpu.stream); }), 252500);
    const auto gated = [&] {
      volatile int* gate = gpu.shut_gate();
      EXPECT_EQ(cuStreamQuery(gpu.stream), 600);
      *gate = 1;
    };
    EXPECT_EQ(gpu.nanoseconds(gated), 1300);
  });
}

}  // namespace
}  // namespace sim::test
