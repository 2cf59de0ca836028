// Tells how it was compiled.
#include <ranksweep/device/portable.h>

#ifdef WITH_HEADER
#include <own_header.h>
#endif
#ifndef ANSWER
#define ANSWER 0
#endif

RANKSWEEP_KERNEL void compiled(int* out) {
  out[0] = ANSWER;
#if defined(__CUDA_ARCH_FEAT_SM90_ALL) || defined(__CUDA_ARCH_FEAT_SM100_ALL)
  out[1] = __CUDA_ARCH__ / 10;
#else
  out[1] = 0;
#endif
}
