#include "launcher/sweep/variants.hpp"

#include <algorithm>
#include <set>

#include "core/errors.hpp"
#include "core/hash.hpp"
#include "core/nccl_programs.hpp"
#include "core/program.hpp"
#include "worker/messages/job_spec.hpp"

namespace ranksweep {
namespace {

bool has_library_variant(const BenchmarkDefinition& benchmark) {
  return std::ranges::count(benchmark.variants, library_variant, &Variant::name) > 0;
}

/// The selected variants that this benchmark has, under their names on this back end.
std::vector<VariantId> requested_variants(const SelectedBenchmark& selected, Backend backend) {
  const BenchmarkDefinition& benchmark = *selected.definition;
  std::vector<VariantId> requested;
  std::vector<std::string> names;
  for (const Variant& variant : benchmark.variants) {
    names.push_back(variant_name(variant, backend));
    if (!selected.variants && std::ranges::count(variant.default_on, backend) > 0)
      requested.push_back({names.back()});
  }
  for (VariantId id : selected.variants.value_or(std::vector<VariantId>{})) {
    id.name = variant_name({.name = id.name}, backend);
    // Of several benchmarks each takes the names it has, but the wrong library is always a mistake.
    const bool is_mistake =
        id.name == (backend == Backend::cuda ? "mpi" : "nccl") && has_library_variant(benchmark);
    if (is_mistake || std::ranges::count(names, id.name) > 0) requested.push_back(std::move(id));
  }
  return requested;
}

/// The values that each tunable takes: those that `id` gives, or else those of `range`.
std::vector<SweptAxis> tunable_values(const Variant& variant, const VariantId& id,
                                      TunableRange range, Backend backend) {
  std::vector<SweptAxis> tunables;
  std::vector<std::string_view> names;
  for (const auto& [name, values, backends] : variant.tunables) {
    if (std::ranges::count(backends, backend) == 0) continue;
    tunables.push_back({name, range == TunableRange::all ? values : Values{values.front()}});
    names.emplace_back(name);
  }
  for (const auto& [name, value] : id.tunables) {
    if (tunables.empty())
      throw Error("{} has no tunable on the {} back end", variant.name, to_string(backend));
    SweptAxis& given = tunables[index_of_name("tunable of " + variant.name, name, names)];
    const Values& all = std::ranges::find(variant.tunables, given.name, &Tunable::name)->values;
    given.values =
        parse_axis_values({.name = given.name, .full = all, .allowed = all}, value.text());
  }
  return tunables;
}

/// The variant at each combination of its tunables' values, without a build.
std::vector<ChosenVariant> configurations(const VariantId& id, const BenchmarkDefinition& benchmark,
                                          TunableRange range, Backend backend) {
  const Variant& variant = find_variant(benchmark, id.name, backend);
  const std::vector<SweptAxis> tunables = tunable_values(variant, id, range, backend);
  double count = 1;
  for (const SweptAxis& tunable : tunables) count *= double(tunable.values.size());
  if (count > max_rows) throw Error("{} has more than {} configurations", variant.name, max_rows);
  const Params defaults = with_tunables({}, variant, {});
  std::vector<ChosenVariant> all;
  for (Params& config : combinations(tunables)) {
    VariantId exact{.name = variant_name(variant, backend),
                    .is_library = variant.is_library || variant.name == library_variant};
    for (const auto& [tunable, value] : config) {
      if (value != defaults.at(tunable)) exact.tunables.set(tunable, value);
    }
    all.push_back({&variant, std::move(exact), std::move(config)});
  }
  return all;
}

Build build_with_algorithm(const std::string& algorithm) {
  return {.label = algorithm, .library = {.algorithm = algorithm}};
}

/// The selection's builds, and one for each of its algorithms.
std::vector<Build> builds_for(const BenchmarkDefinition& benchmark, const Selection& selection,
                              Backend backend) {
  std::vector<Build> builds = selection.builds.empty() ? std::vector<Build>(1) : selection.builds;
  const AlgorithmMenu* menu =
      find_menu(backend, shape_of_program(benchmark.name).value_or(Collective::all_reduce));
  for (const std::string& typed : selection.algorithms) {
    std::vector<std::string> names;
    if (lower_case(typed) != "all") names = {parse_algorithm(backend, typed)};
    if (names.empty() && menu != nullptr) names = menu->algorithms;
    for (const std::string& name : names) {
      if (std::ranges::count(selection.builds, name, &Build::label) > 0)
        throw Error("the label '{}' is also an --algorithm; choose another", name);
      if (std::ranges::count(builds, name, &Build::label) == 0)
        builds.push_back(build_with_algorithm(name));
    }
  }
  return builds;
}

Build build_labelled(const std::string& label, const Selection& selection, Backend backend) try {
  if (label.empty()) return {};
  const auto known = std::ranges::find(selection.builds, label, &Build::label);
  return known != selection.builds.end() ? *known
                                         : build_with_algorithm(parse_algorithm(backend, label));
} catch (const Error& error) {
  throw Error("no --kernel-dir or --nccl-lib has the label '{}', and it is an {}", label,
              error.what());
}

ChosenVariant with_build(ChosenVariant chosen, Build build, Backend backend) {
  LibraryChoice& library = build.library;
  if (library != LibraryChoice{}) refuse_library_choice_in_python();
  if (!library.path.empty() && backend != Backend::cuda)
    throw Error("the --nccl-lib of '{}' needs the cuda back end", build.label);
  if (!library.algorithm.empty()) library.algorithm = parse_algorithm(backend, library.algorithm);
  chosen.id.label = build.label;
  chosen.build = std::move(build);
  return chosen;
}

/// The part of a build that applies to a variant. Where the library is a variant of its own, the
/// others are taken not to call it.
Build bearing_on(const ChosenVariant& chosen, const BenchmarkDefinition& benchmark, Build build) {
  if (!has_library_variant(benchmark)) return build;
  if (!chosen.id.is_library) build.library.path.clear();
  if (chosen.variant->name != library_variant) build.library.algorithm.clear();
  return build;
}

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

std::vector<ChosenVariant> choose_variants(const SelectedBenchmark& selected,
                                           const Selection& selection, Backend backend) {
  const BenchmarkDefinition& benchmark = *selected.definition;
  const std::vector<Build> builds = builds_for(benchmark, selection, backend);
  const bool has_unlabelled = std::ranges::count(builds, "", &Build::label) > 0;
  std::vector<ChosenVariant> chosen;
  for (const VariantId& id : requested_variants(selected, backend)) {
    for (const ChosenVariant& plain : configurations(id, benchmark, selection.tunables, backend)) {
      if (!id.label.empty()) {
        chosen.push_back(with_build(plain, build_labelled(id.label, selection, backend), backend));
        continue;
      }
      for (const Build& build : builds) {
        ChosenVariant next = with_build(plain, bearing_on(plain, benchmark, build), backend);
        next.needs_override =
            has_unlabelled && !build.label.empty() && next.build.library == LibraryChoice{};
        if (!next.needs_override || !build.kernel_directories.empty())
          chosen.push_back(std::move(next));
      }
    }
  }
  return chosen;
}

ChosenVariant choose_variant(const VariantId& id, const BenchmarkDefinition& benchmark,
                             const Selection& selection, Backend backend) {
  return with_build(configurations(id, benchmark, TunableRange::defaults, backend).front(),
                    build_labelled(id.label, selection, backend), backend);
}

void refuse_library_choice_in_python() {
  if (!this_program().loads_nccl) return;
  throw Error(
      "a Python benchmark calls the NCCL that it loads; for another, set LD_PRELOAD, and for an "
      "algorithm, --env NCCL_ALGO");
}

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
