#pragma once

#include <vector>

#include "kernels/sources.hpp"
#include "launcher/output/console.hpp"
#include "launcher/sweep/spec.hpp"

// Which rows a case gets.
namespace ranksweep {

struct ChosenVariant {
  const Variant* variant;
  VariantId id;
  /// All tunables that matter on this back end, at their defaults or not.
  Params config;
  Build build = {};
  /// It gets a row only where the build's directories give it a file.
  bool needs_override = false;
};

/// The selected variants, each with every build that bears on it.
std::vector<ChosenVariant> choose_variants(const SelectedBenchmark& selected,
                                           const Selection& selection, Backend backend);
/// Exactly the variant that `id` names.
ChosenVariant choose_variant(const VariantId& id, const BenchmarkDefinition& benchmark,
                             const Selection& selection, Backend backend);

void refuse_library_choice_in_python();

// What the directories of --kernel-dir do to some kernels, and to the worker's own.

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
