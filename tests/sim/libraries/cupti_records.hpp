#pragma once

#include <cupti.h>

// The layouts that the CUPTI of these headers writes.
namespace sim {

#if CUDA_VERSION >= 13000
using KernelRecord = CUpti_ActivityKernel10;
using CopyRecord = CUpti_ActivityMemcpy6;
#else
using KernelRecord = CUpti_ActivityKernel9;
using CopyRecord = CUpti_ActivityMemcpy5;
#endif

}  // namespace sim
