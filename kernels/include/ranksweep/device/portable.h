// What lets one kernel source compile for CUDA and for host. NVRTC has no standard headers.
#pragma once

#ifdef __CUDACC__
#define RANKSWEEP_KERNEL extern "C" __global__
#define RANKSWEEP_INLINE __device__ __forceinline__
#define RANKSWEEP_UNROLL _Pragma("unroll")
// Goes before a kernel's name. With the registers of a whole SM for so many threads, the compiler
// issues loads together that it would otherwise spread out.
#define RANKSWEEP_LAUNCH_BOUNDS(threads) __launch_bounds__(threads, 1)
#else
#include <ctime>
#define RANKSWEEP_KERNEL extern "C"
#define RANKSWEEP_INLINE inline __attribute__((always_inline))
#define RANKSWEEP_UNROLL _Pragma("GCC unroll 16")
#define RANKSWEEP_LAUNCH_BOUNDS(threads)
#endif

namespace ranksweep::device {

using size_t = decltype(sizeof(0));
using int8 = signed char;
using uint8 = unsigned char;
using uint16 = unsigned short;
using int32 = int;
using uint32 = unsigned;
using int64 = long long;
using uint64 = unsigned long long;

template <typename To, typename From>
RANKSWEEP_INLINE To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
#ifdef __CUDACC__
  memcpy(&to, &from, sizeof(To));
#else
  __builtin_memcpy(&to, &from, sizeof(To));
#endif
  return to;
}

template <typename T>
RANKSWEEP_INLINE T smaller(T a, T b) {
  return b < a ? b : a;
}

#ifdef __CUDACC__

/// Calls `body(i)` for each i below `count`, spread over a one-dimensional grid of any size.
template <typename Body>
RANKSWEEP_INLINE void for_each_index(size_t count, Body body) {
  const size_t stride = size_t{gridDim.x} * blockDim.x;
  for (size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += stride) body(i);
}

RANKSWEEP_INLINE uint64 now_ns() {
  uint64 time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

#else

template <typename Body>
RANKSWEEP_INLINE void for_each_index(size_t count, Body body) {
  for (size_t i = 0; i < count; ++i) body(i);
}

RANKSWEEP_INLINE uint64 now_ns() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return static_cast<uint64>(time.tv_sec) * 1'000'000'000 + static_cast<uint64>(time.tv_nsec);
}

#endif

/// In a launch with `Grid::programmatic`: waits until the kernel before has ended, and its writes
/// can be read.
RANKSWEEP_INLINE void await_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// Once every block has called this or ended, a programmatic launch after this one may start.
RANKSWEEP_INLINE void release_next_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

}  // namespace ranksweep::device
