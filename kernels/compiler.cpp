#include "kernels/compiler.hpp"

#include "kernels/backends.hpp"

namespace ranksweep {

std::unique_ptr<Compiler> make_compiler(Backend backend) {
  return backend == Backend::cuda ? make_cuda_compiler() : make_host_compiler();
}

std::vector<std::string> define_options(const KernelSpec& spec) {
  std::vector<std::string> options;
  for (const auto& [name, value] : spec.defines)
    options.push_back("-D" + name + "=" + value.text());
  return options;
}

}  // namespace ranksweep
