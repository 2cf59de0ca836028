#include "kernels/cuda/toolkit.hpp"

#include <cuda.h>
#include <fmt/format.h>

#include "core/process.hpp"

namespace ranksweep {

std::vector<fs::path> toolkit_library_directories() {
  std::vector<fs::path> directories;
  for (const auto& root : {variable("CUDA_HOME"), variable("NCCL_HOME"),
                           std::optional<std::string>(RANKSWEEP_TOOLKIT_ROOT)}) {
    for (const char* below : {"lib64", "lib", "extras/CUPTI/lib64"}) {
      if (root) directories.push_back(fs::path(*root) / below);
    }
  }
  return directories;
}

SharedLibrary open_toolkit_library(const std::string& stem) {
  constexpr int major = CUDA_VERSION / 1000;
  return {fmt::format("lib{}.so.{}", stem, major),
          fmt::format("install the CUDA {} toolkit, and set CUDA_HOME to it", major),
          toolkit_library_directories()};
}

std::optional<fs::path> find_toolkit_program(const std::string& name) {
  const fs::path root = variable("CUDA_HOME").value_or(RANKSWEEP_TOOLKIT_ROOT);
  const fs::path own = root.lexically_normal() / "bin" / name;
  return fs::exists(own) ? own : find_program(name);
}

}  // namespace ranksweep
