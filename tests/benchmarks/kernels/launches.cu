// Each block writes the number of another block, which only its kind of launch lets it learn.
#include <cooperative_groups.h>
#include <ranksweep/device/peers.h>

using namespace ranksweep::device;

RANKSWEEP_KERNEL void next_in_cluster(int* out) {
#if __CUDA_ARCH__ >= 900
  __shared__ int number;
  const auto cluster = cooperative_groups::this_cluster();
  const int own = blockIdx.y * gridDim.x + blockIdx.x;
  if (threadIdx.x == 0) number = own;
  cluster.sync();
  const unsigned next = (cluster.block_rank() + 1) % cluster.num_blocks();
  if (threadIdx.x == 0) out[own] = *cluster.map_shared_rank(&number, next);
  cluster.sync();
#endif
}

RANKSWEEP_KERNEL void next_in_grid(int* numbers, int* out) {
  if (threadIdx.x == 0) numbers[blockIdx.x] = blockIdx.x;
  cooperative_groups::this_grid().sync();
  if (threadIdx.x == 0) out[blockIdx.x] = numbers[(blockIdx.x + 1) % gridDim.x];
}

RANKSWEEP_KERNEL void number_blocks(int* numbers) {
  await_previous_kernel();
  release_next_kernel();
  numbers[blockIdx.x] = blockIdx.x;
}

RANKSWEEP_KERNEL void next_after_kernel(const int* numbers, int* out) {
  await_previous_kernel();
  out[blockIdx.x] = numbers[(blockIdx.x + 1) % gridDim.x];
}

RANKSWEEP_KERNEL void next_from_peer(Peers<int> numbers, int* out, Barrier barrier) {
  const bool leads = threadIdx.x + threadIdx.y == 0;
  if (leads) numbers.own()[blockIdx.x] = (blockIdx.x + 1) % gridDim.x;
  sync_peers(barrier);
  if (leads) out[blockIdx.x] = numbers.of[(numbers.rank + 1) % numbers.size][blockIdx.x];
  await_peers(barrier);
}
