#include <nccl.h>

#include "tests/sim/tests/rig.hpp"

namespace sim::test {
namespace {

ncclComm_t join(const Gpu& gpu, int ranks, ncclResult_t expected = ncclSuccess) {
  ncclUniqueId id{};
  if (gpu.rank == 0) {
    EXPECT_OK(ncclGetUniqueId(&id));
  }
  meet({id.internal, sizeof id})[0].copy(id.internal, sizeof id);
  ncclComm_t comm = nullptr;
  EXPECT_EQ(ncclCommInitRank(&comm, ranks, id, gpu.rank), expected);
  return comm;
}

std::vector<int> sequence(std::size_t count, const std::function<int(int)>& element) {
  std::vector<int> values(count);
  for (std::size_t i = 0; i < count; ++i) values[i] = element(static_cast<int>(i));
  return values;
}

ncclResult_t await_error(const Gpu& gpu, ncclComm_t comm) {
  ncclResult_t error = ncclSuccess;
  while (error == ncclSuccess && cuStreamQuery(gpu.stream) == CUDA_ERROR_NOT_READY) {
    EXPECT_OK(ncclCommGetAsyncError(comm, &error));
  }
  return error;
}

void check_collectives(const Gpu& gpu, ncclComm_t comm, std::size_t count) {
  const int n = static_cast<int>(count), rank = gpu.rank;
  const auto input = [&] {
    return gpu.upload(sequence(3 * count, [&](int i) { return i + rank; }));
  };
  const auto expect = [&](CUdeviceptr at, std::size_t size, const std::function<int(int)>& value) {
    EXPECT_TRUE(gpu.download<int>(at, size) == sequence(size, value)) << count;
  };
  const auto own_part = static_cast<std::size_t>(rank) * count * sizeof(int);
  auto at = input();
  EXPECT_OK(
      ncclAllReduce(as_pointer(at), as_pointer(at), count, ncclInt, ncclSum, comm, gpu.stream));
  expect(at, count, [](int i) { return 3 * i + 3; });
  at = input();
  EXPECT_OK(
      ncclAllGather(as_pointer(at + own_part), as_pointer(at), count, ncclInt, comm, gpu.stream));
  expect(at, 3 * count, [&](int i) { return i + i / n; });
  at = input();
  EXPECT_OK(ncclReduceScatter(as_pointer(at), as_pointer(at + own_part), count, ncclInt, ncclMax,
                              comm, gpu.stream));
  expect(at + own_part, count, [&](int i) { return rank * n + i + 2; });
  EXPECT_OK(
      ncclBroadcast(as_pointer(input()), as_pointer(at), count, ncclInt, 1, comm, gpu.stream));
  expect(at, count, [](int i) { return i + 1; });
  EXPECT_OK(ncclReduce(as_pointer(input()), as_pointer(at), count, ncclInt, ncclMin, 2, comm,
                       gpu.stream));
  expect(at, count, [&](int i) { return rank == 2 ? i : i + 1; });
  const auto from = input();
  EXPECT_OK(ncclGroupStart());
  for (int peer = 0; peer < 3; ++peer) {
    const auto part = static_cast<std::size_t>(peer) * count * sizeof(int);
    EXPECT_OK(ncclSend(as_pointer(from + part), count, ncclInt, peer, comm, gpu.stream));
    EXPECT_OK(ncclRecv(as_pointer(at + part), count, ncclInt, peer, comm, gpu.stream));
  }
  EXPECT_OK(ncclGroupEnd());
  expect(at, 3 * count, [&](int i) { return rank * n + i % n + i / n; });
}

TEST(Nccl, CollectivesMoveDataOfAnySize) {
  on_gpus(3, {}, [](Gpu& gpu) {
    const auto comm = join(gpu, 3);
    for (const std::size_t count : {1U, 257U, 200003U}) check_collectives(gpu, comm, count);
    EXPECT_OK(ncclCommDestroy(comm));
  });
}

TEST(Nccl, ReducesInTheElementType) {
  struct Case {
    ncclDataType_t type;
    ncclRedOp_t op;
    std::uint64_t inputs[2], result;
  };
  const Case cases[] = {
      {ncclInt8, ncclAvg, {0xfc, 1}, 0xff},
      {ncclUint8, ncclSum, {200, 100}, 44},
      {ncclInt32, ncclMin, {0xffffffff, 1}, 0xffffffff},
      {ncclUint32, ncclMin, {0xffffffff, 1}, 1},
      {ncclInt64, ncclProd, {~0ULL, 3}, ~2ULL},
      {ncclUint64, ncclMax, {~0ULL, 3}, ~0ULL},
      {ncclFloat16, ncclAvg, {0x3c00, 0x4000}, 0x3e00},                      // 1, 2: 1.5
      {ncclBfloat16, ncclSum, {0x4380, 0x3f80}, 0x4380},                     // 256 + 1: 256
      {ncclFloat32, ncclProd, {0x40000000, 0x40400000}, 0x40c00000},         // 2 * 3
      {ncclFloat64, ncclSum, {0x3ffULL << 52, 0x3ffULL << 52}, 1ULL << 62},  // 1 + 1
      {ncclFloat8e4m3, ncclSum, {0x7e, 0x7e}, 0x7e},                         // saturates
      {ncclFloat8e5m2, ncclSum, {0x3c, 0x40}, 0x42}};                        // 1 + 2
  on_gpus(2, {}, [&](Gpu& gpu) {
    const auto comm = join(gpu, 2);
    for (const Case& c : cases) {
      const auto at = gpu.upload<std::uint64_t>({c.inputs[gpu.rank]});
      EXPECT_OK(ncclAllReduce(as_pointer(at), as_pointer(at), 1, c.type, c.op, comm, gpu.stream));
      EXPECT_EQ(gpu.download<std::uint64_t>(at, 1)[0], c.result) << c.type;
    }
  });
}

ncclResult_t sum_in_place(const Gpu& gpu, ncclComm_t comm, CUdeviceptr at, std::size_t count,
                          ncclDataType_t type = ncclInt) {
  return ncclAllReduce(as_pointer(at), as_pointer(at), count, type, ncclSum, comm, gpu.stream);
}

TEST(Nccl, GraphsReplayAndMustDieBeforeTheCommunicator) {
  on_gpus(2, {{"CLOCK", "virtual"}}, [](Gpu& gpu) {
    const auto comm = join(gpu, 2);
    const auto at = gpu.upload<int>({1});
    const auto graph = gpu.capture([&] { EXPECT_OK(sum_in_place(gpu, comm, at, 1)); });
    const auto replay = [&] { EXPECT_OK(cuGraphLaunch(graph, gpu.stream)); };
    for (int i = 0; i < 3; ++i) EXPECT_EQ(gpu.nanoseconds(replay), 1000);
    EXPECT_EQ(gpu.download<int>(at, 1)[0], 8);
    EXPECT_EQ(ncclCommDestroy(comm), ncclInvalidUsage);
    EXPECT_OK(cuGraphExecDestroy(graph));
    EXPECT_OK(ncclCommDestroy(comm));
  });
}

TEST(Nccl, OneRankInPlaceEnqueuesNothing) {
  on_gpus(1, {{"CLOCK", "virtual"}, {"NCCL_VERSION", "21805"}}, [](Gpu& gpu) {
    const auto comm = join(gpu, 1);
    const auto at = gpu.upload<int>({1});
    EXPECT_EQ(gpu.nanoseconds([&] { EXPECT_OK(sum_in_place(gpu, comm, at, 1)); }), 0);
    EXPECT_EQ(sum_in_place(gpu, comm, at, 1, ncclFloat8e4m3), ncclInvalidArgument);
  });
}

TEST(Nccl, RanksShareAGpuOnlyWithDistinctHostIds) {
  in_processes(2, {}, [](int) {
    join(Gpu(), 2, ncclInvalidUsage);
    EXPECT_TRUE(std::string(ncclGetLastError(nullptr)).starts_with("Duplicate GPU"));
  });
  in_processes(2, {}, [](int rank) {
    setenv("NCCL_HOSTID", std::to_string(rank).c_str(), 1);
    EXPECT_NE(join(Gpu(), 2), nullptr);
  });
}

TEST(Nccl, MismatchedCallsRaiseAnAsynchronousError) {
  on_gpus(2, {}, [](Gpu& gpu) {
    const auto comm = join(gpu, 2);
    EXPECT_OK(sum_in_place(gpu, comm, gpu.allocate(8), gpu.rank == 0 ? 1 : 2));
    EXPECT_EQ(await_error(gpu, comm), ncclInvalidUsage);
  });
}

TEST(Nccl, AbortReleasesAFailedRankAndItsWaitingPeer) {
  on_gpus(2, {{"NCCL_ERROR", "1:8"}}, [](Gpu& gpu) {
    const auto comm = join(gpu, 2);
    EXPECT_OK(sum_in_place(gpu, comm, gpu.allocate(8), 2));
    if (gpu.rank == 1) {
      EXPECT_EQ(await_error(gpu, comm), ncclSystemError);
    }
    meet();
    EXPECT_EQ(cuStreamQuery(gpu.stream), 600);
    EXPECT_OK(ncclCommAbort(comm));
    EXPECT_OK(gpu.synchronise());
  });
}

}  // namespace
}  // namespace sim::test
