#include <algorithm>

#include "core/errors.hpp"
#include "core/process.hpp"
#include "core/text.hpp"
#include "kernels/backends.hpp"

namespace ranksweep {
namespace {

constexpr const char* entry_header = "ranksweep_host_entry.h";

class HostCompiler final : public Compiler {
 public:
  HostCompiler() : command_(split(variable("CXX").value_or("c++"), ' ')) {
    std::erase(command_, "");
    if (command_.empty() || !find_program(command_.front())) {
      throw Error("cannot find the C++ compiler '{}' for host kernels; install g++, or set CXX",
                  join(command_, " "));
    }
    banner_ = run({"--version"}).output;
  }

  std::string version() const override { return split(banner_, '\n').front(); }
  std::string identity() const override { return shell_quoted(command_) + '\n' + banner_; }

  void require_architecture(const std::string& architecture) const override {
    std::vector<std::string> options = architecture_options(architecture);
    options.insert(options.end(), {"-fsyntax-only", "-x", "c++", "/dev/null"});
    if (const Finished trial = run(options); trial.status != 0) {
      throw Error("{} cannot compile for '{}':\n{}", version(), architecture, trim(trial.output));
    }
  }

  CompileJob prepare(const KernelSpec& spec, const std::string& architecture,
                     const KernelSources& sources) const override {
    const std::string name = source_file_name(spec, Backend::host);
    CompileJob job{"ranksweep_main.cpp", sources.with_includes(name), define_options(spec)};
    job.files.merge(sources.with_includes(entry_header));
    job.files[job.main_file] =
        fmt::format("#include \"{}\"\n#include \"{}\"\n", name, entry_header);
    for (std::string& option : architecture_options(architecture)) {
      job.options.push_back(std::move(option));
    }
    // Without traps and errno, loops with comparisons and square roots vectorise.
    job.options.insert(job.options.end(),
                       {"-DRANKSWEEP_ENTRY=" + spec.entry, "-std=gnu++20", "-O3", "-fno-math-errno",
                        "-fno-trapping-math", "-fPIC", "-shared", "-Wl,-z,defs"});
    add_own_options(job, spec);
    add_headers_on_disk(job, name, sources);
    return job;
  }

  std::string compile(const CompileJob& job) const override {
    const TemporaryDirectory scratch(temporary_folder());
    for (const auto& [name, text] : job.files) {
      // The compiler finds a header that lies elsewhere by itself.
      if (fs::path(name).is_absolute() || name.starts_with("..")) continue;
      fs::create_directories((scratch.path() / name).parent_path());
      append_to_file(scratch.path() / name, text, Durability::buffered);
    }
    const fs::path output = scratch.path() / "ranksweep_kernel.so";
    // The source comes before any library that the options name.
    std::vector<std::string> options{"-I", scratch.path(), scratch.path() / job.main_file, "-o",
                                     output};
    options.insert(options.end(), job.options.begin(), job.options.end());

    Finished done = run(options);
    if (done.status == 0) return read_file(output);
    const std::string prefix = scratch.path().string() + "/";
    for (auto at = done.output.find(prefix); at != std::string::npos;
         at = done.output.find(prefix)) {
      done.output.erase(at, prefix.size());
    }
    throw Error("{} ended with status {}\n{}", command_.front(), done.status, trim(done.output));
  }

 private:
  static std::vector<std::string> architecture_options(const std::string& architecture) {
    std::vector<std::string> options = split(architecture, '+');
    for (std::string& option : options) option.insert(0, &option == &options[0] ? "-march=" : "-m");
    return options;
  }

  Finished run(std::vector<std::string> options) const {
    options.insert(options.begin(), command_.begin(), command_.end());
    return run_to_end(options, {{"TMPDIR", temporary_folder()}});
  }

  std::vector<std::string> command_;
  std::string banner_;
};

}  // namespace

std::unique_ptr<Compiler> make_host_compiler() { return std::make_unique<HostCompiler>(); }

}  // namespace ranksweep
