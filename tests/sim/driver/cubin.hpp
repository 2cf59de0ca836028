#pragma once

#include <string>

namespace sim {

bool is_elf(const char* image);
// The PTX that NVRTC embeds in a cubin compiled with -lineinfo.
std::string embedded_ptx(const char* image);

}  // namespace sim
