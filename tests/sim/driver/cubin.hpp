#pragma once

#include <string>

namespace sim {

// The PTX that NVRTC embeds in a cubin compiled with -lineinfo.
std::string embedded_ptx(const void* cubin);

}  // namespace sim
