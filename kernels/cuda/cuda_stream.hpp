#pragma once

#include <memory>

#include "kernels/stream.hpp"

namespace ranksweep {

/// In the current context.
std::unique_ptr<Stream> make_cuda_stream(Stream::WhileWaiting check);

}  // namespace ranksweep
