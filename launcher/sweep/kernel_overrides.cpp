#include "launcher/sweep/kernel_overrides.hpp"

#include <algorithm>
#include <set>

#include "core/errors.hpp"
#include "core/hash.hpp"
#include "worker/messages/job_spec.hpp"

namespace ranksweep {
namespace {

std::set<std::string> source_names(const std::vector<KernelSpec>& kernels, Backend backend) {
  std::set<std::string> names;
  for (const KernelSpec& spec : kernels) names.insert(source_file_name(spec, backend));
  return names;
}

SourceFiles files_in_use(const std::vector<fs::path>& directories,
                         const std::vector<KernelSpec>& kernels, Backend backend) {
  std::set<std::string> names = source_names(kernels, backend);
  names.merge(source_names(harness_kernel::all(backend), backend));
  SourceFiles files;
  for (const std::string& name : names) files.merge(KernelSources(directories).with_includes(name));
  return files;
}

}  // namespace

KernelSources sources_of(const Build& build, const Selection& selection) {
  std::vector<fs::path> directories = build.kernel_directories;
  std::ranges::copy(selection.kernel_directories, std::back_inserter(directories));
  return KernelSources(std::move(directories));
}

bool gives_any_file(const Build& build, const Selection& selection, const std::string& source) {
  for (const auto& [name, text] : sources_of(build, selection).with_includes(source)) {
    for (const fs::path& directory : build.kernel_directories) {
      if (fs::path(name).is_relative() && fs::is_regular_file(directory / name)) return true;
    }
  }
  return false;
}

std::vector<std::vector<std::string>> overridden_files(const std::vector<fs::path>& directories,
                                                       const std::vector<KernelSpec>& kernels,
                                                       Backend backend) {
  std::vector<std::vector<std::string>> taken(directories.size());
  if (directories.empty()) return taken;
  for (const auto& file : files_in_use(directories, kernels, backend)) {
    const auto giver = std::ranges::find_if(directories, [&](const fs::path& directory) {
      return fs::is_regular_file(directory / file.first);
    });
    if (giver != directories.end())
      taken[static_cast<std::size_t>(giver - directories.begin())].push_back(file.first);
  }
  return taken;
}

void require_overrides(const std::vector<fs::path>& directories,
                       const std::vector<KernelSpec>& kernels, Backend backend, Console& console) {
  for (std::size_t i = 0; const auto& files : overridden_files(directories, kernels, backend)) {
    const std::string directory = directories[i++].string();
    if (files.empty()) {
      const std::set<std::string> names = source_names(kernels, backend);
      throw Error("--kernel-dir {} overrides nothing: these rows use {}", directory,
                  names.empty() ? "no kernel source"
                                : join({names.begin(), names.end()}) + ", and what those include");
    }
    console.note(fmt::format("--kernel-dir {} overrides {}", directory, join(files)));
  }
}

std::string digest_of_sources(const std::vector<fs::path>& directories,
                              const std::vector<KernelSpec>& kernels, Backend backend) {
  std::vector<std::string> texts;
  for (auto& [name, text] : files_in_use(directories, kernels, backend))
    texts.push_back(std::move(text));
  return digest_of_parts(texts);
}

}  // namespace ranksweep
