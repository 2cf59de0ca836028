#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/shared_library.hpp"

// Finds NVIDIA's files, in a toolkit or among the wheels. See docs/installing.md for the order.
namespace ranksweep {

/// Opens "libSTEM.so.MAJOR", by default of the CUDA release that this build was made with.
SharedLibrary open_toolkit_library(const std::string& stem, std::optional<int> own_major = {});

/// The library at `path`; if that is empty, the one under NCCL_HOME, or else the system's.
SharedLibrary open_nccl_library(const std::string& path);

/// Where kernels find cuda_bf16.h and its kin: with that NVRTC, if it has them. May be empty.
std::vector<fs::path> toolkit_include_directories(const fs::path& nvrtc_library);

/// In the toolkit under CUDA_HOME, or else the one that this build used; failing that, on the PATH.
std::optional<fs::path> find_toolkit_program(const std::string& name);

}  // namespace ranksweep
