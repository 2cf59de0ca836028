#pragma once

#include <cstdio>
#include <string>

#include "tests/sim/nccl/call.hpp"

// The algorithms that NCCL would name. All of them run the same code here.
namespace sim::nccl {

std::string setting(const char* name, const char* otherwise = "");

// Null if it is off. Like NCCL's, it follows the variables as they are at the first call.
std::FILE* tuning_log();

// Writes what this version's TUNING log has for the call, if that log is on.
void log_choice(const std::string& function, std::size_t bytes, bool is_symmetric,
                const std::string& forced_algorithm);

}  // namespace sim::nccl
