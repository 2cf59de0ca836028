#include <nccl.h>

#include "tests/sim/nccl/fp8_types.hpp"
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

// Collective over all processes. Each joins the communicator of the members that it names.
ncclComm_t join_group(const Gpu& gpu, const std::vector<int>& members) {
  ncclUniqueId id{};
  if (gpu.rank == members[0]) {
    EXPECT_OK(ncclGetUniqueId(&id));
  }
  meet({id.internal, sizeof id})[static_cast<std::size_t>(members[0])].copy(id.internal, sizeof id);
  const auto rank = static_cast<int>(std::ranges::find(members, gpu.rank) - members.begin());
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  ncclComm_t comm = nullptr;
  EXPECT_OK(ncclCommInitRankConfig(&comm, static_cast<int>(members.size()), id, rank, &config));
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
      {nccl_e4m3, ncclSum, {0x7e, 0x7e}, 0x7e},                              // saturates
      {nccl_e5m2, ncclSum, {0x3c, 0x40}, 0x42}};                             // 1 + 2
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

TEST(Nccl, CommunicatorsOverSubsetsRunInTurnOrSideBySide) {
  on_gpus(4, {}, [](Gpu& gpu) {
    const int rank = gpu.rank;
    const auto row = join_group(gpu, {rank & 2, rank | 1});
    const auto column = join_group(gpu, {rank & 1, rank | 2});
    int ranks = 0, rank_in_column = -1;
    EXPECT_OK(ncclCommCount(column, &ranks));
    EXPECT_OK(ncclCommUserRank(column, &rank_in_column));
    EXPECT_EQ(std::pair(ranks, rank_in_column), std::pair(2, rank / 2));
    const auto at = gpu.upload<int>({1 << rank, 1 << rank, 1 << rank});
    EXPECT_OK(sum_in_place(gpu, row, at, 1));
    EXPECT_OK(sum_in_place(gpu, column, at, 1));

    // On one stream this would deadlock, since neighbours call in opposite orders.
    const Gpu side(rank);
    const auto both = [&] {
      const bool row_first = rank == 0 || rank == 3;
      EXPECT_OK(side.follow(gpu));
      EXPECT_OK(sum_in_place(row_first ? gpu : side, row, at + 4, 1));
      EXPECT_OK(sum_in_place(row_first ? side : gpu, column, at + 8, 1));
      EXPECT_OK(gpu.follow(side));
    };
    both();
    EXPECT_OK(cuGraphLaunch(gpu.capture(both), gpu.stream));
    EXPECT_EQ(gpu.download<int>(at, 3), (std::vector{15, 6 << (rank & 2), 10 << (rank & 1)}));
  });
}

TEST(Nccl, OneCommunicatorKeepsItsOrderAcrossStreams) {
  on_gpus(2, {{"CLOCK", "virtual"}}, [](Gpu& gpu) {
    const auto comm = join(gpu, 2);
    const Gpu side(gpu.rank);
    const auto at = gpu.upload<int>({1, 1, 1});
    const auto both = [&] {
      EXPECT_OK(side.follow(gpu));
      EXPECT_OK(sum_in_place(gpu.rank == 0 ? gpu : side, comm, at, 1));
      EXPECT_OK(sum_in_place(gpu.rank == 0 ? side : gpu, comm, at + 4, 2));
      EXPECT_OK(gpu.follow(side));
    };
    const auto graph = gpu.capture(both);
    EXPECT_EQ(gpu.nanoseconds(both), 2000);
    EXPECT_EQ(gpu.nanoseconds([&] { cuGraphLaunch(graph, gpu.stream); }), 2000);
    EXPECT_EQ(gpu.download<int>(at, 3), (std::vector{4, 4, 4}));
  });
}

TEST(Nccl, CountsDifferByPairAndAGroupMaySpanStreams) {
  constexpr std::size_t counts[3][3] = {{5, 0, 100001}, {3, 0, 0}, {70000, 1, 90000}};
  on_gpus(3, {}, [&](Gpu& gpu) {
    const auto comm = join(gpu, 3);
    const Gpu side(gpu.rank);
    CUdeviceptr received[3];
    EXPECT_OK(ncclGroupStart());
    for (int peer = 0; peer < 3; ++peer) {
      const std::size_t out = counts[gpu.rank][peer], in = counts[peer][gpu.rank];
      const auto from = gpu.upload(std::vector(out + 1, 10 * gpu.rank + peer));
      received[peer] = side.upload(std::vector(in + 1, -1));
      EXPECT_OK(ncclSend(as_pointer(from), out, ncclInt, peer, comm, gpu.stream));
      EXPECT_OK(ncclRecv(as_pointer(received[peer]), in, ncclInt, peer, comm, side.stream));
    }
    EXPECT_OK(ncclGroupEnd());
    for (int peer = 0; peer < 3; ++peer) {
      std::vector expected(counts[peer][gpu.rank], 10 * peer + gpu.rank);
      expected.push_back(-1);
      EXPECT_TRUE(side.download<int>(received[peer], expected.size()) == expected) << peer;
    }
  });
}

TEST(Nccl, ALoneSendMeetsALoneReceiveButNotOnItsOwnRank) {
  on_gpus(2, {}, [](Gpu& gpu) {
    constexpr std::size_t count = 100000;
    const auto comm = join(gpu, 2);
    const auto at = gpu.upload(std::vector(count, gpu.rank + 7));
    EXPECT_OK(gpu.rank == 0 ? ncclSend(as_pointer(at), count, ncclInt, 1, comm, gpu.stream)
                            : ncclRecv(as_pointer(at), count, ncclInt, 0, comm, gpu.stream));
    EXPECT_TRUE(gpu.download<int>(at, count) == std::vector(count, 7));
    EXPECT_EQ(ncclSend(as_pointer(at), 1, ncclInt, gpu.rank, comm, gpu.stream), ncclInvalidUsage);
  });
}

TEST(Nccl, OneRankInPlaceEnqueuesNothing) {
  on_gpus(1, {{"CLOCK", "virtual"}, {"NCCL_VERSION", "21805"}}, [](Gpu& gpu) {
    const auto comm = join(gpu, 1);
    const auto at = gpu.upload<int>({1});
    EXPECT_EQ(gpu.nanoseconds([&] { EXPECT_OK(sum_in_place(gpu, comm, at, 1)); }), 0);
    EXPECT_EQ(sum_in_place(gpu, comm, at, 1, nccl_e4m3), ncclInvalidArgument);
  });
}

TEST(Nccl, ASplitGroupsRanksByColourInTheOrderOfTheirKeys) {
  on_gpus(3, {}, [](Gpu& gpu) {
    const auto comm = join(gpu, 3);
    ncclComm_t part = nullptr;
    const int color = gpu.rank == 1 ? NCCL_SPLIT_NOCOLOR : 5;
    EXPECT_OK(ncclCommSplit(comm, color, -gpu.rank, &part, nullptr));
    ASSERT_EQ(part == nullptr, gpu.rank == 1);
    if (part == nullptr) return;
    const auto at = gpu.upload<int>({gpu.rank});
    EXPECT_OK(ncclBcast(as_pointer(at), 1, ncclInt, 0, part, gpu.stream));
    EXPECT_OK(ncclCommFinalize(part));
    EXPECT_EQ(Gpu(gpu.rank).download<int>(at, 1), std::vector{2});
  });
}

TEST(Nccl, MemoryRegisteredInACaptureIsHeldOnlyByTheGraphThatUsesIt) {
  on_gpus(2, {}, [](Gpu& gpu) {
    const auto comm = join(gpu, 2);
    const auto used = gpu.allocate(4), unused = gpu.allocate(4);
    void *of_used = nullptr, *of_unused = nullptr;
    const auto graph = gpu.capture([&] {
      EXPECT_OK(ncclCommRegister(comm, as_pointer(used), 4, &of_used));
      EXPECT_OK(ncclCommRegister(comm, as_pointer(unused), 4, &of_unused));
      EXPECT_OK(sum_in_place(gpu, comm, used, 1));
    });
    EXPECT_OK(ncclCommDeregister(comm, of_unused));
    EXPECT_EQ(ncclCommDeregister(comm, of_used), ncclInvalidUsage);
    EXPECT_OK(cuGraphExecDestroy(graph));
    EXPECT_OK(ncclCommDeregister(comm, of_used));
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
