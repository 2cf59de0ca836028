#pragma once

#include <optional>
#include <string>

#include "kernels/shared_library.hpp"

namespace ranksweep {

/// Where NVIDIA's libraries lie when the dynamic loader does not know them: under CUDA_HOME,
/// NCCL_HOME, or the toolkit that this build used.
std::vector<fs::path> toolkit_library_directories();

/// Opens "libSTEM.so.MAJOR" of the CUDA release that this build was made with.
SharedLibrary open_toolkit_library(const std::string& stem);

/// In the toolkit under CUDA_HOME, or else the one that this build used; failing that, on the PATH.
std::optional<fs::path> find_toolkit_program(const std::string& name);

}  // namespace ranksweep
