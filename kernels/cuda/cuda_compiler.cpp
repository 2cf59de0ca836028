#include <dlfcn.h>
#include <nvrtc.h>

#include <algorithm>

#include "core/errors.hpp"
#include "core/program.hpp"
#include "core/text.hpp"
#include "kernels/backends.hpp"
#include "kernels/cuda/prebuilt.hpp"
#include "kernels/cuda/toolkit.hpp"

namespace ranksweep {
namespace {

struct Nvrtc {
  // These calls are the same in CUDA 12 and 13, and the driver may be too old for the later one.
  SharedLibrary library = open_toolkit_library("nvrtc", this_program().cuda_major);

  RANKSWEEP_IMPORT(nvrtcVersion);
  RANKSWEEP_IMPORT(nvrtcGetErrorString);
  RANKSWEEP_IMPORT(nvrtcGetNumSupportedArchs);
  RANKSWEEP_IMPORT(nvrtcGetSupportedArchs);
  RANKSWEEP_IMPORT(nvrtcCreateProgram);
  RANKSWEEP_IMPORT(nvrtcDestroyProgram);
  RANKSWEEP_IMPORT(nvrtcCompileProgram);
  RANKSWEEP_IMPORT(nvrtcGetProgramLogSize);
  RANKSWEEP_IMPORT(nvrtcGetProgramLog);
  RANKSWEEP_IMPORT(nvrtcGetCUBINSize);
  RANKSWEEP_IMPORT(nvrtcGetCUBIN);

  void check(nvrtcResult result) const {
    if (result != NVRTC_SUCCESS) throw Error("NVRTC failed with {}", nvrtcGetErrorString(result));
  }
};

class CudaCompiler final : public Compiler {
 public:
  CudaCompiler() : library_path_(nvrtc_.library.path()) {
    nvrtc_.check(nvrtc_.nvrtcVersion(&major_, &minor_));
    // NVRTC asks for this by name, which works outside the loader's path once it is loaded.
    const auto builtins = fmt::format("libnvrtc-builtins.so.{}.{}", major_, minor_);
    dlopen((library_path_.parent_path() / builtins).c_str(), RTLD_NOW);
  }

  std::string version() const override { return fmt::format("NVRTC {}.{}", major_, minor_); }

  /// Patch releases report the same version.
  std::string identity() const override {
    return fmt::format("{} {} {}", version(), library_path_.filename().string(),
                       fs::file_size(library_path_));
  }

  void require_architecture(const std::string& architecture) const override {
    int count = 0;
    nvrtc_.check(nvrtc_.nvrtcGetNumSupportedArchs(&count));
    std::vector<int> numbers(static_cast<std::size_t>(count));
    nvrtc_.check(nvrtc_.nvrtcGetSupportedArchs(numbers.data()));
    std::vector<std::string> names;
    for (const int number : numbers) {
      const std::string& name = names.emplace_back(fmt::format("sm_{}", number));
      if (architecture == name || architecture == own_instruction_set(name)) return;
      if (architecture == name + "f" && number >= 100 && is_at_least(12, 9)) return;
    }
    throw Error("{} cannot compile for '{}'; valid: {}", version(), architecture, join(names));
  }

  CompileJob prepare(const KernelSpec& spec, const std::string& architecture,
                     const KernelSources& sources) const override {
    if (is_prebuilt(spec.source)) return prepare_prebuilt(spec, architecture, sources);
    const std::string name = source_file_name(spec, Backend::cuda);
    CompileJob job{name, sources.with_includes(name), define_options(spec)};
    if (has_option(spec, "-arch", "--gpu-architecture")) {
      throw Error("the GPU decides the architecture, so a kernel's options cannot name one");
    }
    job.options.push_back("-arch=" + own_instruction_set(architecture));
    if (!has_option(spec, "-std", "--std")) job.options.emplace_back("-std=c++20");
    // Line information leaves the machine code as it is, and profilers want it.
    if (!has_option(spec, "-lineinfo", "--generate-line-info"))
      job.options.emplace_back("-lineinfo");
    // So that helpers and lambdas shared with a host kernel need no __device__.
    if (!has_option(spec, "-default-device", "--device-as-default-execution-space")) {
      job.options.emplace_back("-default-device");
    }
    // NVRTC's own cache would start the driver.
    if (is_at_least(12, 9)) job.options.emplace_back("--no-cache");
    add_own_options(job, spec);

    for (const fs::path& directory : toolkit_include_directories(library_path_)) {
      job.options.push_back("-I" + directory.string());
    }
    add_headers_on_disk(job, name, sources);
    return job;
  }

  std::string compile(const CompileJob& job) const override {
    if (is_prebuilt(job.main_file)) return compile_prebuilt(job);
    std::vector<const char*> names;
    std::vector<const char*> texts;
    for (const auto& [name, text] : job.files) {
      if (name == job.main_file || fs::path(name).is_absolute()) continue;
      names.push_back(name.c_str());
      texts.push_back(text.c_str());
    }
    std::vector<const char*> options;
    options.reserve(job.options.size());
    for (const std::string& option : job.options) options.push_back(option.c_str());

    nvrtcProgram program = nullptr;
    nvrtc_.check(nvrtc_.nvrtcCreateProgram(&program, job.files.at(job.main_file).c_str(),
                                           job.main_file.c_str(), static_cast<int>(names.size()),
                                           texts.data(), names.data()));
    const std::unique_ptr<nvrtcProgram, decltype(nvrtc_.nvrtcDestroyProgram)> owner(
        &program, nvrtc_.nvrtcDestroyProgram);
    const auto fetch = [&](auto get_size, auto get) {
      std::size_t size = 0;
      nvrtc_.check(get_size(program, &size));
      std::string content(size, '\0');
      nvrtc_.check(get(program, content.data()));
      return content;
    };

    const nvrtcResult result =
        nvrtc_.nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data());
    if (result == NVRTC_SUCCESS) {
      std::string cubin = fetch(nvrtc_.nvrtcGetCUBINSize, nvrtc_.nvrtcGetCUBIN);
      if (cubin.empty()) throw Error("with these options NVRTC makes no machine code");
      return cubin;
    }
    std::string log = fetch(nvrtc_.nvrtcGetProgramLogSize, nvrtc_.nvrtcGetProgramLog);
    std::erase(log, '\0');
    throw Error("{}\n{}", nvrtc_.nvrtcGetErrorString(result), trim(log));
  }

 private:
  bool is_at_least(int major, int minor) const {
    return std::pair(major_, minor_) >= std::pair(major, minor);
  }

  /// sm_90a for sm_90, which adds wgmma and the like. Code for it runs on no other GPU, but a cubin
  /// is only ever given to the architecture that it was made for.
  std::string own_instruction_set(const std::string& architecture) const {
    const bool has_own = parse_integer(architecture.substr(3)).value_or(0) >= 90;
    return has_own && is_at_least(12, 0) ? architecture + "a" : architecture;
  }

  /// NVRTC objects to an option that comes twice.
  static bool has_option(const KernelSpec& spec, std::string_view name,
                         std::string_view long_name) {
    return std::ranges::any_of(spec.options, [&](const std::string& option) {
      return option.starts_with(name) || option.starts_with(long_name);
    });
  }

  Nvrtc nvrtc_;
  fs::path library_path_;
  int major_ = 0;
  int minor_ = 0;
};

}  // namespace

std::unique_ptr<Compiler> make_cuda_compiler() { return std::make_unique<CudaCompiler>(); }

}  // namespace ranksweep
