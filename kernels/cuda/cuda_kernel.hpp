#pragma once

#include "kernels/cuda/driver.hpp"
#include "kernels/device.hpp"

namespace ranksweep {

/// Into the current context, which is that of `device`.
std::unique_ptr<LoadedKernel> load_cuda_kernel(CUdevice device, const fs::path& cache_entry,
                                               const std::string& entry);

}  // namespace ranksweep
