#pragma once

#include <string>

#include "tests/sim/nccl/fabric.hpp"

// What NCCL would log, in the words of the simulated version. All algorithms run the same code.
namespace sim::nccl {

std::string setting(const char* name, const char* otherwise = "");

// Like NCCL's, the log follows the variables as they are at the first call.
void open_log();

// The network, the nodes, and on rank 0 the table of what is enabled.
void log_start(const Fabric& fabric);
// An empty algorithm or protocol is NCCL's to choose.
void log_algorithm(const std::string& function, std::size_t bytes, const std::string& algorithm,
                   const std::string& protocol);
void log_symmetric(const std::string& function, std::size_t bytes, bool uses_copy_engine);

}  // namespace sim::nccl
