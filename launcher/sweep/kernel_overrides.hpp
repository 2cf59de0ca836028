#pragma once

#include "kernels/sources.hpp"
#include "launcher/console.hpp"
#include "launcher/options.hpp"

// What the directories of --kernel-dir do to some kernels, and to the worker's own.
namespace ranksweep {

/// The rival's directories, then the run's, then what is embedded.
KernelSources sources_of(const Rival& rival, const Selection& selection);
/// Whether the rival's directories have this source, or a file that it includes.
bool gives_any_file(const Rival& rival, const Selection& selection, const std::string& source);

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
