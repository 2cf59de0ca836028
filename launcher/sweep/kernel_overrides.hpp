#pragma once

#include "kernels/sources.hpp"
#include "launcher/output/console.hpp"
#include "launcher/sweep/spec.hpp"

// What the directories of --kernel-dir do to some kernels, and to the worker's own.
namespace ranksweep {

/// The build's directories, then the sweep's, then what is embedded.
KernelSources sources_of(const Build& build, const Selection& selection);
/// Whether the build's directories have this source, or a file that it includes.
bool gives_any_file(const Build& build, const Selection& selection, const std::string& source);

/// For each directory, the files that are taken from it.
std::vector<std::vector<std::string>> overridden_files(const std::vector<fs::path>& directories,
                                                       const std::vector<KernelSpec>& kernels,
                                                       Backend backend);

/// Says what each directory gives. Throws for one that gives nothing, since the embedded kernel
/// would then be timed in the belief that it is the edited one.
void require_overrides(const std::vector<fs::path>& directories,
                       const std::vector<KernelSpec>& kernels, Backend backend, Console& console);

std::string digest_of_sources(const std::vector<fs::path>& directories,
                              const std::vector<KernelSpec>& kernels, Backend backend);

}  // namespace ranksweep
