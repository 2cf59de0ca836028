// What a framework asks of a capture: its id, modes for each thread, and user objects.

#include <thread>

#include "tests/sim/tests/rig.hpp"

extern "C" CUresult cuStreamGetCaptureInfo_v2(CUstream, CUstreamCaptureStatus*, cuuint64_t*,
                                              CUgraph*, const CUgraphNode**, size_t*);

namespace sim::test {
namespace {

struct CaptureInfo {
  explicit CaptureInfo(const Gpu& gpu) {
    CUstreamCaptureStatus status{};
    EXPECT_OK(cuStreamGetCaptureInfo_v2(gpu.stream, &status, &id, &graph, &dependencies, &count));
  }
  cuuint64_t id = 0;
  CUgraph graph = nullptr;
  const CUgraphNode* dependencies = nullptr;
  size_t count = 0;
};

// What an allocation gives on a thread in that mode, during a global capture.
CUresult allocate_in_capture(const Gpu& gpu, CUstreamCaptureMode mode, bool on_another_thread) {
  CUcontext context = nullptr;
  EXPECT_OK(cuCtxGetCurrent(&context));
  CUresult result = CUDA_ERROR_UNKNOWN;
  const auto allocate = [&] {
    EXPECT_OK(cuCtxSetCurrent(context));
    EXPECT_OK(cuThreadExchangeStreamCaptureMode(&mode));
    CUdeviceptr pointer = 0;
    result = cuMemAlloc(&pointer, 1);
    EXPECT_OK(cuThreadExchangeStreamCaptureMode(&mode));
  };
  EXPECT_OK(cuStreamBeginCapture(gpu.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  on_another_thread ? std::thread(allocate).join() : allocate();
  CUgraph graph = nullptr;
  EXPECT_EQ(cuStreamEndCapture(gpu.stream, &graph) == CUDA_SUCCESS, result == CUDA_SUCCESS);
  return result;
}

TEST(Capture, AThreadsModeSaysWhichCapturesForbidItToAllocate) {
  on_gpu([](Gpu& gpu) {
    constexpr auto refused = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    EXPECT_OK(allocate_in_capture(gpu, CU_STREAM_CAPTURE_MODE_RELAXED, false));
    EXPECT_EQ(allocate_in_capture(gpu, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, false), refused);
    EXPECT_OK(allocate_in_capture(gpu, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, true));
    EXPECT_EQ(allocate_in_capture(gpu, CU_STREAM_CAPTURE_MODE_GLOBAL, true), refused);
    EXPECT_EQ(cuStreamBeginCapture(nullptr, CU_STREAM_CAPTURE_MODE_GLOBAL), refused);
  });
}

TEST(Capture, ItsStreamsShareAnIdThatNoOtherCaptureHas) {
  on_gpu([](Gpu& gpu) {
    const Gpu side;
    cuuint64_t first = 0;
    gpu.capture([&] {
      EXPECT_OK(side.follow(gpu));
      first = CaptureInfo(gpu).id;
      EXPECT_EQ(CaptureInfo(side).id, first);
    });
    gpu.capture([&] { EXPECT_NE(CaptureInfo(gpu).id, first); });
  });
}

TEST(Capture, TheNextNodeDependsOnTheLatest) {
  on_gpu([](Gpu& gpu) {
    const auto at = gpu.allocate(2);
    gpu.capture([&] {
      EXPECT_EQ(CaptureInfo(gpu).count, 0U);
      EXPECT_OK(cuMemcpyDtoDAsync(at, at + 1, 1, gpu.stream));
      EXPECT_OK(cuMemsetD8Async(at, 0, 1, gpu.stream));
      const CaptureInfo info(gpu);
      ASSERT_EQ(info.count, 1U);
      CUgraphNodeType type{};
      EXPECT_OK(cuGraphNodeGetType(info.dependencies[0], &type));
      EXPECT_EQ(type, CU_GRAPH_NODE_TYPE_MEMSET);
    });
  });
}

TEST(Capture, AUserObjectEndsWithTheLastInstanceOfItsGraph) {
  on_gpu([](Gpu& gpu) {
    int destroyed = 0;
    const auto instance = gpu.capture([&] {
      CUuserObject object = nullptr;
      const auto count = [](void* counter) { ++*static_cast<int*>(counter); };
      EXPECT_OK(
          cuUserObjectCreate(&object, &destroyed, count, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
      EXPECT_OK(
          cuGraphRetainUserObject(CaptureInfo(gpu).graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
    });
    EXPECT_EQ(destroyed, 0);
    EXPECT_OK(cuGraphExecDestroy(instance));
    EXPECT_EQ(destroyed, 1);
  });
}

}  // namespace
}  // namespace sim::test
