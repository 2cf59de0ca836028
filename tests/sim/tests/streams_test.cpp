#include "tests/sim/tests/rig.hpp"

namespace sim::test {
namespace {

void begin_capture(const Gpu& gpu) {
  EXPECT_OK(cuStreamBeginCapture(gpu.stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
}

CUresult end_capture(const Gpu& gpu) {
  CUgraph graph = nullptr;
  return cuStreamEndCapture(gpu.stream, &graph);
}

TEST(Streams, OverlappingBranchesTakeTheTimeOfTheLongest) {
  on_gpus(1, {{"CLOCK", "virtual"}}, [](Gpu& gpu) {
    const Gpu side;
    const auto spin = gpu.load(spin_kernel);
    const auto take = [&](const Gpu& on, unsigned us) { on.launch(spin, {}, 1000 * us - 1000); };
    const auto forks = [&] {
      for (const bool side_is_longer : {false, true}) {
        take(gpu, 5);
        EXPECT_OK(side.follow(gpu));
        take(gpu, side_is_longer ? 30 : 50);
        take(side, 10);
        take(side, side_is_longer ? 40 : 20);
        EXPECT_OK(gpu.follow(side));
      }
    };
    const auto graph = gpu.capture(forks);
    EXPECT_EQ(gpu.nanoseconds(forks), 110000);
    EXPECT_EQ(gpu.nanoseconds([&] { cuGraphLaunch(graph, gpu.stream); }), 110000);
    // Work that the host has waited for is over, for every stream.
    take(side, 500);
    EXPECT_OK(side.synchronise());
    EXPECT_EQ(gpu.nanoseconds(forks), 110000);
  });
}

TEST(Streams, TheContextWaitsForEveryStreamAndItsClockMovesOn) {
  on_gpus(1, {{"CLOCK", "virtual"}}, [](Gpu& gpu) {
    const auto spin = gpu.load(spin_kernel);
    Gpu by_default = gpu;
    by_default.stream = nullptr;
    const auto elsewhere = [&] {
      EXPECT_OK(by_default.launch(spin, {}, 49000U));
      EXPECT_OK(cuCtxSynchronize());
    };
    EXPECT_EQ(gpu.nanoseconds(elsewhere), 50000);
  });
}

TEST(Streams, BranchesCanWaitForEachOther) {
  on_gpu([](Gpu& gpu) {
    const Gpu side;
    const auto take_turns = gpu.load(R"(
      KERNEL(volatile int* count, int parity) {
        for (int turn = 0; turn < 3; ++turn) {
          while (*count % 2 != parity) {}
          *count = *count + 1;
        }
      })");
    const auto count = gpu.upload<int>({0});
    const auto both = [&] {
      EXPECT_OK(side.follow(gpu));
      EXPECT_OK(gpu.launch(take_turns, {}, count, 0));
      EXPECT_OK(side.launch(take_turns, {}, count, 1));
      EXPECT_OK(gpu.follow(side));
    };
    both();
    EXPECT_OK(cuGraphLaunch(gpu.capture(both), gpu.stream));
    EXPECT_EQ(gpu.download<int>(count, 1)[0], 12);
  });
}

TEST(Streams, AMissingDependencyGivesAWrongResult) {
  on_gpu([](Gpu& gpu) {
    const Gpu side;
    const auto at = gpu.allocate(2);
    const auto right_results = [&](bool in_graph, bool follows) {
      const auto produce_and_consume = [&] {
        cuMemsetD8Async(at, 0, 2, gpu.stream);
        side.follow(gpu);
        cuMemsetD8Async(at, 1, 1, gpu.stream);
        if (follows) side.follow(gpu);
        cuMemcpyDtoDAsync(at + 1, at, 1, side.stream);
        gpu.follow(side);
      };
      const auto graph = gpu.capture(produce_and_consume);
      int right = 0;
      for (int trial = 0; trial < 20; ++trial) {
        in_graph ? void(cuGraphLaunch(graph, gpu.stream)) : produce_and_consume();
        right += gpu.download<char>(at + 1, 1)[0];
      }
      return right;
    };
    for (const bool in_graph : {false, true}) {
      EXPECT_EQ(right_results(in_graph, true), 20);
      EXPECT_LT(right_results(in_graph, false), 20) << in_graph;
    }
  });
}

TEST(Capture, MustEndJoinedAndOnItsOwnStream) {
  on_gpu([](Gpu& gpu) {
    const Gpu side;
    const auto at = gpu.allocate(1);
    const auto fork = [&] {
      begin_capture(gpu);
      EXPECT_OK(side.follow(gpu));
      EXPECT_OK(cuMemsetD8Async(at, 0, 1, side.stream));
    };
    fork();
    EXPECT_EQ(end_capture(gpu), 904);
    fork();
    EXPECT_EQ(end_capture(side), 903);
    EXPECT_EQ(end_capture(gpu), 901);
    fork();
    EXPECT_EQ(side.synchronise(), 900);
    EXPECT_EQ(end_capture(gpu), 901);
    EXPECT_EQ(side.download<char>(at, 1)[0], 0x7f);
  });
}

TEST(Capture, CannotWaitForWorkOutsideIt) {
  on_gpu([](Gpu& gpu) {
    const Gpu side;
    begin_capture(gpu);
    EXPECT_EQ(gpu.follow(side), 905);
    EXPECT_EQ(end_capture(gpu), 901);

    begin_capture(gpu);
    begin_capture(side);
    EXPECT_EQ(gpu.follow(side), 902);
    EXPECT_EQ(end_capture(gpu), 901);
    EXPECT_EQ(end_capture(side), 901);

    CUevent event = nullptr;
    EXPECT_OK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    EXPECT_OK(cuStreamWaitEvent(side.stream, event, 0));
    gpu.capture([&] { EXPECT_OK(cuEventRecord(event, gpu.stream)); });
    EXPECT_EQ(cuStreamWaitEvent(side.stream, event, 0), 1);
  });
}

}  // namespace
}  // namespace sim::test
