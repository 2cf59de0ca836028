#include "kernels/cuda/toolkit.hpp"

#include <cuda.h>
#include <fmt/format.h>

#include "core/errors.hpp"
#include "core/program.hpp"
#include "core/text.hpp"

namespace ranksweep {
namespace {

using Paths = std::vector<fs::path>;

/// Empty if the variable is unset.
fs::path folder_in(const char* name) { return variable(name).value_or(""); }

/// Those of `names` that exist, in each part of each root.
Paths find_below(const Paths& roots, const Paths& names) {
  Paths found;
  for (const fs::path& root : roots) {
    if (root.empty()) continue;
    for (const std::string& part : split(RANKSWEEP_TOOLKIT_PARTS, ':')) {
      for (const fs::path& name : names) {
        const fs::path path = root / (part / name).lexically_normal();
        if (std::error_code unreadable; fs::exists(path, unreadable)) found.push_back(path);
      }
    }
  }
  return found;
}

Paths library_directories() {
  Paths roots{folder_in("CUDA_HOME")};
  for (const fs::path headers : split(RANKSWEEP_CUDA_INCLUDE_DIRS, ':'))
    roots.push_back(headers.parent_path());
  return find_below(roots, {"lib64", "lib"});
}

}  // namespace

SharedLibrary open_toolkit_library(const std::string& stem, std::optional<int> loaded_major) {
  const int major = loaded_major.value_or(CUDA_VERSION / 1000);
  return {fmt::format("lib{}.so.{}", stem, major),
          fmt::format("install the CUDA {} toolkit, and set CUDA_HOME to it", major),
          library_directories()};
}

SharedLibrary open_nccl_library(const std::string& path) {
  constexpr const char* remedy = "install NCCL 2.18 or later, or pass --nccl-lib";
  const fs::path name = "libnccl.so.2";
  // Given the bare name, the loader returns the NCCL that the program has already loaded.
  const fs::path home = this_program().loads_nccl ? "" : folder_in("NCCL_HOME");
  if (!path.empty() || home.empty())
    return {path.empty() ? name.string() : path, remedy, library_directories()};

  const Paths found =
      find_below({home}, {"lib" / name, "lib64" / name, "lib/" RANKSWEEP_MULTIARCH / name, name});
  if (found.empty()) {
    throw Error("NCCL_HOME is {}, which has no lib/{}; correct it or unset it", home.string(),
                name.string());
  }
  return {found.front(), remedy};
}

Paths toolkit_include_directories(const fs::path& nvrtc_library) {
  const fs::path beside = nvrtc_library.parent_path().parent_path();
  // One up from a wheel's own folder, or from the lib/ above a system's lib/ARCHITECTURE.
  for (const fs::path& root :
       Paths{beside, beside.parent_path(), folder_in("CUDA_HOME"), RANKSWEEP_TOOLKIT_ROOT}) {
    if (!find_below({root}, {"include/cuda_bf16.h"}).empty())
      return find_below({root}, {"include", "include/cccl"});
  }
  return {};
}

std::optional<fs::path> find_toolkit_program(const std::string& name) {
  const Paths found =
      find_below({variable("CUDA_HOME").value_or(RANKSWEEP_TOOLKIT_ROOT)}, {"bin/" + name});
  return found.empty() ? find_program(name) : found.front();
}

}  // namespace ranksweep
