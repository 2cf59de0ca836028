#pragma once

#include <string>

namespace sim {

bool is_elf(const char* image);
// 90 for sm_90. The embedded PTX may name an earlier one.
int cubin_architecture(const char* image);
// The PTX that NVRTC embeds in a cubin compiled with -lineinfo. Empty if there is none.
std::string embedded_ptx(const char* image);

}  // namespace sim
