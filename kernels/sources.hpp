#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include <ranksweep/case.hpp>
#include <ranksweep/kernel.hpp>

#include "core/files.hpp"

namespace ranksweep {

/// Whether it is a cubin or PTX, by its extension.
bool is_prebuilt(std::string_view file_name);
/// "NAME.cu" or "NAME.cpp", but on CUDA a prebuilt kernel's own name.
std::string source_file_name(const KernelSpec& spec, Backend backend);
/// "scale:scale WORLD=2": equal for equal specs, and readable. A labelled build's copy has its
/// label.
std::string kernel_id(const KernelSpec& spec, const std::string& label = "");

/// File contents by the name they are included under.
using SourceFiles = std::map<std::string, std::string>;

/// The kernel sources embedded in this executable, behind those in some directories.
class KernelSources {
 public:
  explicit KernelSources(std::vector<fs::path> directories = {})
      : directories_(std::move(directories)) {}

  /// An absolute name is read where it lies.
  std::optional<std::string> find(const std::string& name) const;

  /// `name` and all that it includes, directly or not. Conditions are ignored, which can only add
  /// files. What is not found is left to the compiler: a system header, or an error.
  SourceFiles with_includes(const std::string& name) const;

  /// The same sources, then those in `directory`.
  KernelSources falling_back_to(const fs::path& directory) const;

 private:
  std::vector<fs::path> directories_;
  std::vector<fs::path> fallback_directories_;
};

}  // namespace ranksweep
