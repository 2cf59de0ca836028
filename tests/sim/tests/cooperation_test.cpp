// Kernels whose threads work together.

#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "tests/sim/tests/rig.hpp"

namespace sim::test {
namespace {

TEST(Kernels, NormaliseRowsWithShufflesAndSharedMemory) {
  on_gpu([](Gpu& gpu) {
    const auto kernel = gpu.load(R"(
      KERNEL(float* rows, int width) {
        __shared__ float partial[32];
        float* row = rows + blockIdx.x * width;
        float sum = 0;
        for (int i = threadIdx.x; i < width; i += blockDim.x) sum += row[i] * row[i];
        for (int step = 16; step > 0; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
        if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = sum;
        __syncthreads();
        sum = threadIdx.x % 32 < blockDim.x / 32 ? partial[threadIdx.x % 32] : 0;
        for (int step = 16; step > 0; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
        for (int i = threadIdx.x; i < width; i += blockDim.x) row[i] *= rsqrtf(sum / width);
      })");
    std::vector<float> rows(600);
    std::iota(rows.begin(), rows.end(), 1.0F);
    const auto buffer = gpu.upload(rows);
    EXPECT_OK(gpu.launch(kernel, {2, 128}, buffer, 300));
    const auto result = gpu.download<float>(buffer, rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const float* row = &rows[i / 300 * 300];
      ASSERT_NEAR(result[i],
                  rows[i] / std::sqrt(std::inner_product(row, row + 300, row, 0.0) / 300), 1e-5);
    }
  });
}

TEST(Kernels, AtomicsAndVotesCoverAThreeDimensionalGrid) {
  on_gpu([](Gpu& gpu) {
    const auto kernel = gpu.load(R"(
      KERNEL(unsigned long long* out, float* halves) {
        const int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
        const int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
        atomicAdd(&out[0], block * 64ull + thread);
        atomicMin(&out[1], (1ull << 40) - block);
        atomicMax(&out[2], __syncthreads_count(thread % 3 == 0));
        out[3] = __ballot_sync(~0u, thread % 32 < 5);
        atomicAdd(halves, 0.5f);
      })");
    auto out = gpu.upload<std::uint64_t>({0, ~0ULL, 0, 0});
    auto halves = gpu.upload<float>({0});
    void* arguments[] = {&out, &halves};
    EXPECT_OK(cuLaunchKernel(kernel, 2, 3, 4, 8, 4, 2, 0, gpu.stream, arguments, nullptr));
    const std::vector<std::uint64_t> expected{1536 * 1535 / 2, (1ULL << 40) - 23, 22, 31};
    EXPECT_EQ(gpu.download<std::uint64_t>(out, 4), expected);
    EXPECT_EQ(gpu.download<float>(halves, 1)[0], 768);
  });
}

TEST(Kernels, SpinningLanesAndBlocksLetOthersRun) {
  on_gpu([](Gpu& gpu) {
    const auto kernel = gpu.load(R"(
      KERNEL(volatile int* turn) {
        const int mine = (gridDim.x - blockIdx.x) * blockDim.x - 1 - threadIdx.x;
        while (*turn != mine) __nanosleep(20);
        *turn = mine + 1;
      })");
    const auto turn = gpu.upload<int>({0});
    EXPECT_OK(gpu.launch(kernel, {3, 40}, turn));
    EXPECT_EQ(gpu.download<int>(turn, 1)[0], 120);
  });
}

TEST(Kernels, TensorCoresMultiplyTilesStagedByAsyncCopies) {
  on_gpu([](Gpu& gpu) {
    const auto kernel = gpu.load(R"(
      // A is 16x16 and B is 16x8, both row-major bf16, one after the other.
      KERNEL(const uint4* tiles, float* c, unsigned* early) {
        extern __shared__ unsigned staged[];
        const unsigned lane = threadIdx.x, base = __cvta_generic_to_shared(staged);
        for (int i = lane; i < 48; i += 32)
          asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" :: "r"(base + 16 * i),
                       "l"(tiles + i) : "memory");
        asm volatile("cp.async.commit_group;" ::: "memory");
        if (lane == 0) *early = staged[0];
        asm volatile("cp.async.wait_group 0;" ::: "memory");
        __syncwarp();
        unsigned a[4], b[2];
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                     : "=r"(a[0]), "=r"(a[1]), "=r"(a[2]), "=r"(a[3])
                     : "r"(base + lane % 16 * 32 + lane / 16 * 16));
        asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0,%1}, [%2];"
                     : "=r"(b[0]), "=r"(b[1]) : "r"(base + 512 + lane % 16 * 16));
        float d[4] = {1, 1, 1, 1};
        asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7},"
            "{%8,%9}, {%0,%1,%2,%3};" : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
            : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
        for (int i = 0; i < 4; ++i) c[(lane / 4 + i / 2 * 8) * 8 + lane % 4 * 2 + i % 2] = d[i];
      })");
    const auto value = [](std::size_t i) { return static_cast<float>(i * i % 23) - 11; };
    std::vector<std::uint16_t> tiles(384);
    for (std::size_t i = 0; i < tiles.size(); ++i) {
      tiles[i] = static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(value(i)) >> 16);
    }
    std::vector<float> expected(128, 1);
    for (std::size_t i = 0; i < 128; ++i) {
      for (std::size_t k = 0; k < 16; ++k) {
        expected[i] += value(i / 8 * 16 + k) * value(256 + k * 8 + i % 8);
      }
    }
    const auto c = gpu.allocate(512), early = gpu.allocate(4);
    EXPECT_OK(gpu.launch(kernel, {1, 32, 768}, gpu.upload(tiles), c, early));
    EXPECT_EQ(gpu.download<float>(c, 128), expected);
    EXPECT_EQ(gpu.download<int>(early, 1)[0], 0x7f7f7f7f);
  });
}

// Fills in `peers` with every rank's buffer, and returns the first error.
CUresult open_peers(const Gpu& gpu, CUdeviceptr mine, CUdeviceptr* peers) {
  CUipcMemHandle handle{};
  EXPECT_OK(cuIpcGetMemHandle(&handle, mine));
  EXPECT_EQ(cuIpcOpenMemHandle(peers, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS), 201);
  const auto handles = meet({handle.reserved, sizeof handle});
  CUresult result = CUDA_SUCCESS;
  for (std::size_t peer = 0; peer < handles.size() && result == CUDA_SUCCESS; ++peer) {
    peers[peer] = mine;
    if (peer == static_cast<std::size_t>(gpu.rank)) continue;
    handles[peer].copy(handle.reserved, sizeof handle);
    result = cuIpcOpenMemHandle(&peers[peer], handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
  }
  meet();
  return result;
}

constexpr const char* peer_all_reduce = R"(
  struct Memory { unsigned flags[2][32][4], rounds[32]; int4 data[32 * 512]; };
  struct Peers { Memory* of[4]; };
  __device__ void barrier(const Peers& peers, int rank, int which, unsigned round) {
    __syncthreads();
    if (threadIdx.x < 4) {
      unsigned* theirs = &peers.of[threadIdx.x]->flags[which][blockIdx.x][rank];
      unsigned* mine = &peers.of[rank]->flags[which][blockIdx.x][threadIdx.x];
      asm volatile("st.release.sys.global.u32 [%0], %1;" :: "l"(theirs), "r"(round) : "memory");
      for (unsigned seen = round - 1; seen != round;)
        asm volatile("ld.acquire.sys.global.u32 %0, [%1];" : "=r"(seen) : "l"(mine) : "memory");
    }
    __syncthreads();
  }
  KERNEL(Peers peers, int rank, int* out) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    const unsigned round = peers.of[rank]->rounds[blockIdx.x] + 1;
    peers.of[rank]->data[i] = make_int4(i, rank, round, 0);
    barrier(peers, rank, 0, round);
    for (int peer = 0; peer < 4; ++peer) {
      const int4 part = peers.of[peer]->data[i];
      out[i] += part.x + part.y + part.z;
    }
    barrier(peers, rank, 1, round);
    if (threadIdx.x == 0) peers.of[rank]->rounds[blockIdx.x] = round;
  })";

TEST(Ipc, AllReduceOverPeerMemorySurvivesReplays) {
  on_gpus(4, {}, [](Gpu& gpu) {
    constexpr int count = 32 * 512, replays = 10;
    const auto kernel = gpu.load(peer_all_reduce);
    const auto mine = gpu.upload(std::vector<char>(2 << 20));
    const auto out = gpu.upload(std::vector<int>(count));
    EXPECT_OK(gpu.synchronise());
    std::array<CUdeviceptr, 4> peers{};
    EXPECT_OK(open_peers(gpu, mine, peers.data()));
    const auto graph = gpu.capture([&] { gpu.launch(kernel, {32, 512}, peers, gpu.rank, out); });
    for (int replay = 0; replay < replays; ++replay) EXPECT_OK(cuGraphLaunch(graph, gpu.stream));
    int i = 0;
    for (const int sum : gpu.download<int>(out, count)) {
      ASSERT_EQ(sum, replays * (4 * i++ + 6) + 4 * replays * (replays + 1) / 2);
    }
    for (const auto peer : peers) EXPECT_EQ(cuIpcCloseMemHandle(peer), peer == mine ? 1 : 0);
  });
}

TEST(Ipc, FailsWithoutPeerAccess) {
  on_gpus(2, {{"NO_PEER_ACCESS", "1"}}, [](Gpu& gpu) {
    int can = 1;
    CUdeviceptr peers[2];
    EXPECT_OK(cuDeviceCanAccessPeer(&can, 0, 1));
    EXPECT_EQ(can, 0);
    EXPECT_EQ(open_peers(gpu, gpu.allocate(64), peers), 217);
  });
}

}  // namespace
}  // namespace sim::test
