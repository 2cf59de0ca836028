#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kernels/sources.hpp"

namespace ranksweep {

/// All that a compiler is given. The cache key is a hash of it.
struct CompileJob {
  std::string main_file;
  SourceFiles files;
  std::vector<std::string> options;
};

/// Safe to use from several threads.
class Compiler {
 public:
  virtual ~Compiler() = default;

  /// For people: "NVRTC 13.0".
  virtual std::string version() const = 0;
  /// Differs whenever the output may.
  virtual std::string identity() const = 0;
  /// Throws for an architecture that it cannot compile for.
  virtual void require_architecture(const std::string& architecture) const = 0;
  virtual CompileJob prepare(const KernelSpec& spec, const std::string& architecture,
                             const KernelSources& sources) const = 0;
  /// What the device loads: a cubin, PTX or a shared object. Throws with the compiler's log.
  virtual std::string compile(const CompileJob& job) const = 0;
};

/// Throws, saying how to get one, when there is none.
std::unique_ptr<Compiler> make_compiler(Backend backend);

std::vector<std::string> define_options(const KernelSpec& spec);
/// Appends the spec's own options, or throws for one that would hide a file from the cache key.
void add_own_options(CompileJob& job, const KernelSpec& spec);
/// Headers in the folders of the job's -I options stay on disk, where their relative includes work.
/// This adds those that `name` includes to the job's files, so that they count towards the key.
void add_headers_on_disk(CompileJob& job, const std::string& name, KernelSources sources);

}  // namespace ranksweep
