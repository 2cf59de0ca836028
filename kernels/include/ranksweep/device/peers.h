// Other ranks' memory, and waiting for other ranks.
#pragma once

#include <ranksweep/device/portable.h>

#ifndef __CUDACC__
#include <sched.h>

#include <cstdio>
#include <cstdlib>
#endif

namespace ranksweep::device {

constexpr int max_peers = 16;
/// Enough for a block on each SM.
constexpr int max_barrier_blocks = 256;

/// What a kernel receives for `peers(buffer)`: that buffer on every rank.
template <typename T>
struct Peers {
  T* of[max_peers];
  int rank;
  int size;
  /// How long a wait for a peer may last.
  uint64 timeout_ns;

  RANKSWEEP_INLINE T* own() const { return of[rank]; }
};

/// Call `tick` in every loop that waits for a peer. Past the timeout it ends the kernel with a
/// fault, since nothing on the host can stop a kernel, and the ranks' epochs now disagree.
class SpinLimit {
 public:
  RANKSWEEP_INLINE explicit SpinLimit(uint64 timeout_ns) : timeout_ns_(timeout_ns) {}

  RANKSWEEP_INLINE void tick() {
    if (++spins_ < spins_before_timing) return;
    const uint64 now = now_ns();
    if (start_ns_ == 0) start_ns_ = now;
#ifdef __CUDACC__
    spins_ = 0;
    if (now - start_ns_ > timeout_ns_) __trap();
#else
    // The peer may be waiting for this very core.
    sched_yield();
    if (now - start_ns_ > timeout_ns_) {
      std::fputs("a kernel gave up waiting for a peer\n", stderr);
      std::abort();
    }
#endif
  }

 private:
  static constexpr uint64 spins_before_timing = 4096;

  uint64 timeout_ns_;
  uint64 start_ns_ = 0;
  uint64 spins_ = 0;
};

RANKSWEEP_INLINE uint32 load_acquire(const uint32* flag) {
#ifdef __CUDACC__
  uint32 value;
  asm volatile("ld.acquire.sys.global.u32 %0, [%1];" : "=r"(value) : "l"(flag) : "memory");
  return value;
#else
  return __atomic_load_n(flag, __ATOMIC_ACQUIRE);
#endif
}

RANKSWEEP_INLINE void store_release(uint32* flag, uint32 value) {
#ifdef __CUDACC__
  asm volatile("st.release.sys.global.u32 [%0], %1;" ::"l"(flag), "r"(value) : "memory");
#else
  __atomic_store_n(flag, value, __ATOMIC_RELEASE);
#endif
}

/// The memory behind Setup::barrier, indexed by block and peer. Epochs live here and only ever
/// grow: one passed as an argument would be frozen at capture.
struct BarrierState {
  uint32 epoch[max_barrier_blocks][max_peers];
  uint32 arrived[max_barrier_blocks][max_peers];
  /// Set in some checks: this rank then falls behind after each barrier, which shows a missing one.
  uint64 linger_ns;
};

using Barrier = Peers<BarrierState>;

namespace detail {

RANKSWEEP_INLINE uint32 load_relaxed(const uint32* flag) {
#ifdef __CUDACC__
  uint32 value;
  asm volatile("ld.relaxed.sys.global.u32 %0, [%1];" : "=r"(value) : "l"(flag) : "memory");
  return value;
#else
  return __atomic_load_n(flag, __ATOMIC_RELAXED);
#endif
}

/// Polls relaxed and acquires once, since on a GPU each acquire empties the SM's L1.
RANKSWEEP_INLINE void await_epoch(const uint32* flag, uint32 epoch, uint64 timeout_ns) {
  // Not equality: a fast peer may be at the next barrier already.
  for (SpinLimit limit(timeout_ns); static_cast<int32>(load_relaxed(flag) - epoch) < 0;) {
    limit.tick();
  }
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
  asm volatile("fence.acquire.sys;" ::: "memory");
#else
  // The fences that older GPUs and compilers have would also wait for this thread's stores.
  load_acquire(flag);
#endif
}

RANKSWEEP_INLINE void linger(uint64 ns) {
  if (ns == 0) return;
  for (const uint64 start = now_ns(); now_ns() - start < ns;) {
#ifndef __CUDACC__
    sched_yield();
#endif
  }
}

template <bool PublishWrites>
RANKSWEEP_INLINE void meet(const Barrier& barrier) {
  BarrierState& own = *barrier.own();
#ifdef __CUDACC__
  const unsigned block = blockIdx.x;
  const unsigned peer = threadIdx.x;
  if (block >= max_barrier_blocks || blockDim.x < barrier.size) __trap();
  const bool signals = peer < barrier.size && threadIdx.y == 0 && threadIdx.z == 0;
  // Loaded while the block gathers.
  const uint32 epoch = signals ? own.epoch[block][peer] + 1 : 0;
  const uint64 linger_ns = signals ? own.linger_ns : 0;
  __syncthreads();
  if (signals) {
    uint32* flag = &barrier.of[peer]->arrived[block][barrier.rank];
    if constexpr (PublishWrites) {
      store_release(flag, epoch);
    } else {
      asm volatile("st.relaxed.sys.global.u32 [%0], %1;" ::"l"(flag), "r"(epoch) : "memory");
    }
    own.epoch[block][peer] = epoch;
    await_epoch(&own.arrived[block][peer], epoch, barrier.timeout_ns);
    linger(linger_ns);
  }
  __syncthreads();
#else
  const uint32 epoch = ++own.epoch[0][0];
  for (int peer = 0; peer < barrier.size; ++peer) {
    if (peer != barrier.rank) store_release(&barrier.of[peer]->arrived[0][barrier.rank], epoch);
  }
  for (int peer = 0; peer < barrier.size; ++peer) {
    if (peer != barrier.rank) await_epoch(&own.arrived[0][peer], epoch, barrier.timeout_ns);
  }
  linger(own.linger_ns);
#endif
}

}  // namespace detail

// Every thread of a block calls these. They pair block b with block b of each other rank, so the
// grid must be one-dimensional, the same on all ranks, and resident all at once.

/// Waits for the peers, and makes what this block wrote visible to them.
RANKSWEEP_INLINE void sync_peers(const Barrier& barrier) { detail::meet<true>(barrier); }

/// Waits for the peers and publishes nothing that this kernel wrote, which saves a fence: for a
/// kernel's entry, and for its exit if it only read from the peers. Its signal is a relaxed store,
/// which in PTX's formal model orders nothing. It rests on earlier kernels having ended, and on
/// this block having used what it loaded.
RANKSWEEP_INLINE void await_peers(const Barrier& barrier) { detail::meet<false>(barrier); }

}  // namespace ranksweep::device
