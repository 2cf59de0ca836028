#pragma once

#include <nccl.h>

// By number, since headers before 2.24 lack them.
namespace sim {

inline constexpr auto nccl_e4m3 = static_cast<ncclDataType_t>(10);
inline constexpr auto nccl_e5m2 = static_cast<ncclDataType_t>(11);

}  // namespace sim
