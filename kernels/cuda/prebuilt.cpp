#include "kernels/cuda/prebuilt.hpp"

#include <elf.h>

#include <algorithm>
#include <cstring>

#include "core/errors.hpp"
#include "core/process.hpp"
#include "core/text.hpp"
#include "kernels/cuda/toolkit.hpp"

namespace ranksweep {
namespace {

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

}  // namespace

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

std::string compile_prebuilt(const CompileJob& job) {
  const std::string& content = job.files.at(job.main_file);
  if (job.options.empty()) return content;

  const TemporaryDirectory scratch(fs::temp_directory_path());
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

}  // namespace ranksweep
