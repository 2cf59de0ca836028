#include "kernels/compiler.hpp"

#include <algorithm>
#include <array>

#include "core/errors.hpp"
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

void add_own_options(CompileJob& job, const KernelSpec& spec) {
  constexpr std::array reading_files{"-include", "--include", "--pre-include", "-imacros",
                                     "-isystem", "-iquote",   "-idirafter"};
  for (const std::string& option : spec.options) {
    const auto starts = [&](const char* prefix) { return option.starts_with(prefix); };
    if (option == "-I" || std::ranges::any_of(reading_files, starts)) {
      throw Error("the kernel cache cannot follow the option '{}'; use -IFOLDER and #include",
                  option);
    }
    if (!starts("-")) {
      throw Error("'{}' is no option; write an option and its value as one word", option);
    }
    job.options.push_back(option);
  }
}

void add_headers_on_disk(CompileJob& job, const std::string& name, KernelSources sources) {
  for (const std::string& option : job.options) {
    if (option.starts_with("-I")) sources = sources.falling_back_to(option.substr(2));
  }
  for (auto& [header, text] : sources.with_includes(name)) {
    // Compilers pass over files with absolute names.
    if (!job.files.contains(header)) job.files[fs::path("/") / header] = std::move(text);
  }
}

}  // namespace ranksweep
