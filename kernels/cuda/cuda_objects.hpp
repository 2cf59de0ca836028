#pragma once

#include <memory>

#include "kernels/cuda/driver.hpp"
#include "kernels/device.hpp"
#include "kernels/stream.hpp"

namespace ranksweep {

/// Into the current context, which is that of `device`.
std::unique_ptr<LoadedKernel> load_cuda_kernel(CUdevice device, const fs::path& cache_entry,
                                               const std::string& entry);

/// In the current context.
std::unique_ptr<Stream> make_cuda_stream(Stream::WhileWaiting check);

}  // namespace ranksweep
