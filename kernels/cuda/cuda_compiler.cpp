#include <dlfcn.h>
#include <elf.h>
#include <nvrtc.h>

#include <algorithm>
#include <cstring>

#include "core/errors.hpp"
#include "core/process.hpp"
#include "core/program.hpp"
#include "core/text.hpp"
#include "kernels/backends.hpp"
#include "kernels/compiler.hpp"
#include "kernels/cuda/toolkit.hpp"

namespace ranksweep {
namespace {

// Kernels that come as a cubin or as PTX. The driver reads an image without knowing its length, and
// says little of what it refuses, so both are examined here first.

/// What a file says of itself.
struct Image {
  /// "sm_90", or in PTX also "sm_90a".
  std::string target;
  std::vector<std::string> entries;
};

std::string_view cubin_part(std::string_view cubin, std::size_t offset, std::size_t bytes) {
  if (offset > cubin.size() || bytes > cubin.size() - offset) {
    throw Error("the cubin is cut short or damaged; copy or build it again");
  }
  return cubin.substr(offset, bytes);
}

template <typename Record>
Record cubin_record(std::string_view cubin, std::size_t table, std::size_t index = 0) {
  Record record;
  std::memcpy(&record, cubin_part(cubin, table + index * sizeof record, sizeof record).data(),
              sizeof record);
  return record;
}

Image examine_cubin(std::string_view cubin) {
  if (!cubin.starts_with(ELFMAG) || cubin_record<Elf64_Ehdr>(cubin, 0).e_machine != EM_CUDA) {
    throw Error("the file is not a cubin; make one with nvcc -cubin");
  }
  const auto header = cubin_record<Elf64_Ehdr>(cubin, 0);
  cubin_part(cubin, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
  // The architecture is the lowest byte of the flags up to version 7 of the format, then the next.
  const int shift = header.e_ident[EI_ABIVERSION] < 8 ? 0 : 8;
  Image image{fmt::format("sm_{}", (header.e_flags >> shift) & 0xff)};

  const auto table = cubin_record<Elf64_Shdr>(cubin, header.e_shoff, header.e_shstrndx);
  const std::string_view names = cubin_part(cubin, table.sh_offset, table.sh_size);
  for (std::size_t index = 0; index < header.e_shnum; ++index) {
    const auto section = cubin_record<Elf64_Shdr>(cubin, header.e_shoff, index);
    if (section.sh_type == SHT_PROGBITS) cubin_part(cubin, section.sh_offset, section.sh_size);
    const std::string_view name =
        cubin_part(names, section.sh_name, names.find('\0', section.sh_name) - section.sh_name);
    constexpr std::string_view code = ".text.";
    if (name.starts_with(code)) image.entries.emplace_back(name.substr(code.size()));
  }
  return image;
}

Image examine_ptx(std::string_view ptx) {
  Image image;
  std::string previous;
  for (std::string line : split(ptx, '\n')) {
    line.resize(std::min(line.find("//"), line.size()));
    std::ranges::replace_if(
        line, [](char c) { return c == '\t' || c == ',' || c == '('; }, ' ');
    for (const std::string& word : split(line, ' ')) {
      if (word.empty()) continue;
      if (previous == ".target") image.target = word;
      if (previous == ".entry") image.entries.push_back(word);
      previous = word;
    }
  }
  if (image.target.empty() || ptx.starts_with(ELFMAG)) {
    throw Error("the file is not PTX; make some with nvcc -ptx");
  }
  return image;
}

/// A cubin also runs on the later GPUs of its own generation.
bool cubin_runs_on(const std::string& target, const std::string& architecture) {
  const auto number = [](const std::string& name) { return std::stoi(name.substr(3)); };
  return number(target) / 10 == number(architecture) / 10 && number(target) <= number(architecture);
}

/// Without a toolkit there may be none. nvJitLink is no substitute: it compiles as for separate
/// linking, which gives other machine code than nvcc and the driver do.
const std::optional<fs::path>& ptxas() {
  static const std::optional<fs::path> program = find_toolkit_program("ptxas");
  return program;
}

/// Throws if the file is damaged, lacks the entry, or cannot run on the architecture.
CompileJob prepare_prebuilt(const KernelSpec& spec, const std::string& architecture,
                            const KernelSources& sources) {
  if (!spec.defines.empty() || !spec.options.empty()) {
    throw Error("{} cannot change a cubin or PTX; drop them, or name the CUDA source",
                spec.defines.empty() ? "options" : "defines");
  }
  CompileJob job{spec.source, {{spec.source, sources.find(spec.source).value_or("")}}};
  std::string& content = job.files.at(spec.source);
  const bool is_cubin = spec.source.ends_with(".cubin");
  // NVRTC counts a final NUL as part of its PTX, so saved files often have one.
  if (!is_cubin && content.ends_with('\0')) content.pop_back();
  const Image image = is_cubin ? examine_cubin(content) : examine_ptx(content);
  if (std::ranges::count(image.entries, spec.entry) == 0) {
    throw Error("the file has no kernel '{}'; it has: {}", spec.entry,
                image.entries.empty() ? "none" : join(image.entries));
  }
  if (is_cubin && !cubin_runs_on(image.target, architecture)) {
    throw Error("the cubin is for {}; build it with -arch={}, or give PTX", image.target,
                architecture);
  }

  if (!is_cubin && ptxas()) {
    // PTX for sm_90a needs that very target, though the GPU calls itself sm_90.
    const char suffix = image.target.back();
    const bool is_specific = (suffix == 'a' || suffix == 'f') && architecture.back() <= '9';
    job.options = {"-arch=" + architecture + std::string(is_specific ? 1 : 0, suffix), "-lineinfo"};
    // For the key alone.
    static const std::string banner = run_to_end({*ptxas(), "--version"}).output;
    job.files["ptxas"] = banner;
  }
  return job;
}

/// A cubin, or without ptxas the PTX itself, which the driver then compiles as it loads.
std::string compile_prebuilt(const CompileJob& job) {
  const std::string& content = job.files.at(job.main_file);
  if (job.options.empty()) return content;

  const TemporaryDirectory scratch(temporary_folder());
  const fs::path input = scratch.path() / fs::path(job.main_file).filename();
  const fs::path output = scratch.path() / "kernel.cubin";
  append_to_file(input, content, Durability::buffered);
  std::vector<std::string> command{*ptxas(), input, "-o", output};
  command.insert(command.end(), job.options.begin(), job.options.end());
  const Finished done = run_to_end(command);
  if (done.status == 0) return read_file(output);
  throw Error("ptxas ended with status {}\n{}", done.status,
              replace_all(trim(done.output), input.native(), job.main_file));
}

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
