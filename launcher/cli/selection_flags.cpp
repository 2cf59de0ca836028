#include <algorithm>
#include <set>

#include "core/errors.hpp"
#include "kernels/cache.hpp"
#include "launcher/cli/flags.hpp"

namespace ranksweep {
namespace {

using Assignment = std::pair<std::string, std::string>;

Assignment split_assignment(std::string_view flag, std::string_view form, const std::string& text) {
  const auto equals = text.find('=');
  const std::string_view name = trim(std::string_view(text).substr(0, equals));
  if (equals == std::string::npos || name.empty()) {
    throw Error("bad value '{}' for {}; valid: {}", text, flag, form);
  }
  return {std::string(name), text.substr(equals + 1)};
}

std::vector<const BenchmarkDefinition*> chosen_benchmarks(const RunFlags& flags) {
  std::vector<const BenchmarkDefinition*> chosen;
  for (const std::string& list :
       flags.benchmarks.empty() ? flags.default_benchmarks : flags.benchmarks) {
    for (const std::string& name : split(list, ',')) {
      const BenchmarkDefinition* benchmark = &find_benchmark(name);
      if (std::ranges::count(chosen, benchmark) == 0) chosen.push_back(benchmark);
    }
  }
  if (!chosen.empty()) return chosen;
  for (const BenchmarkDefinition& benchmark : benchmarks()) chosen.push_back(&benchmark);
  if (chosen.empty()) throw Error("this executable has no benchmark");
  return chosen;
}

/// The lists that were typed, by the axis's own name. Repeats of an axis add up.
std::map<std::string, std::string> typed_values(
    const RunFlags& flags, const std::vector<const BenchmarkDefinition*>& chosen) {
  std::vector<std::string_view> axes;
  for (const BenchmarkDefinition* benchmark : chosen) {
    for (const Axis& axis : benchmark->axes) {
      if (std::ranges::count(axes, axis.name) == 0) axes.emplace_back(axis.name);
    }
  }
  std::map<std::string, std::string> lists;
  for (const std::string& text : flags.typed.all("--set")) {
    const auto [name, list] = split_assignment("--set", "AXIS=V1,V2", text);
    if (axes.empty()) throw Error("unknown axis '{}'; {} has none", name, chosen.front()->name);
    const auto [entry, is_new] = lists.emplace(axes[index_of_name("axis", name, axes)], list);
    if (!is_new) entry->second += "," + list;
  }
  for (const std::string& text : flags.set_where_possible)
    lists.insert(split_assignment("", "", text));
  return lists;
}

/// The back end is not known yet, so the name of either's library will do.
std::optional<std::vector<VariantId>> chosen_variants(
    const RunFlags& flags, const std::vector<const BenchmarkDefinition*>& chosen) {
  if (!flags.typed.has("--variant")) return std::nullopt;
  std::vector<std::string> known;
  for (const BenchmarkDefinition* benchmark : chosen) {
    for (const Variant& variant : benchmark->variants) {
      for (const std::string& name : {variant_name(variant, Backend::cuda),
                                      variant_name(variant, Backend::host), variant.name}) {
        if (std::ranges::count(known, name) == 0) known.push_back(name);
      }
    }
  }
  const std::vector<std::string_view> names(known.begin(), known.end());
  std::vector<VariantId> variants;
  for (const std::string& list : flags.typed.all("--variant")) {
    for (const std::string& name : list_items(list)) {
      VariantId& id = variants.emplace_back(VariantId::parse(name, known));
      id.name = known[index_of_name("variant", id.name, names)];
    }
  }
  return variants;
}

void add_variables(Selection& selection, const std::vector<std::string>& assignments) {
  std::vector<SweptAxis> all;
  for (const std::string& text : assignments) {
    const auto [name, value] = split_assignment("--env", "NAME=VALUE", text);
    auto axis = std::ranges::find(all, name, &SweptAxis::name);
    if (axis == all.end()) axis = all.insert(axis, {name, {}});
    if (std::ranges::count(axis->values, Value(value)) == 0) axis->values.emplace_back(value);
  }
  for (SweptAxis& axis : all) {
    if (axis.values.size() == 1) {
      selection.variables[axis.name] = axis.values.front().text();
      continue;
    }
    for (const SelectedBenchmark& benchmark : selection.benchmarks) {
      if (std::ranges::count(benchmark.axes, axis.name, &SweptAxis::name) > 0) {
        throw Error("--env {0} would hide the axis {0}; did you mean --set?", axis.name);
      }
    }
    selection.variable_axes.push_back(std::move(axis));
  }
}

void add_kernel_directory(std::vector<fs::path>& directories, const std::string& directory) {
  if (!fs::is_directory(directory)) throw Error("--kernel-dir '{}' is not a directory", directory);
  const fs::path path = fs::canonical(directory);
  if (std::ranges::count(directories, path) == 0) directories.push_back(path);
}

/// The unlabelled build, and one for each label.
std::vector<Build> builds_from(const TypedFlags& typed) {
  std::vector<Build> builds(1);
  for (const char* flag : {"--kernel-dir", "--nccl-lib"}) {
    for (const auto& [label, path] : typed.labelled(flag)) {
      const auto known = std::ranges::find(builds, label, &Build::label);
      add_to_build(known != builds.end() ? *known : builds.emplace_back(Build{label}), flag, path);
    }
  }
  return builds;
}

}  // namespace

void add_to_build(Build& build, const std::string& flag, const std::string& value) {
  if (flag == "--kernel-dir") return add_kernel_directory(build.kernel_directories, value);
  const bool is_path = flag == "--nccl-lib";
  if (is_path && !fs::is_regular_file(value)) throw Error("--nccl-lib '{}' is not a file", value);
  std::string& choice = is_path ? build.library.path : build.library.algorithm;
  if (!choice.empty()) throw Error("'{}' has {} twice; it takes one value", build.label, flag);
  choice = is_path ? fs::absolute(value).string() : value;
}

bool RunFlags::uses_ci_range() const {
  const std::string in_ci = lower_case(trim(variable("CI").value_or("")));
  return typed.has("--ci") || (!typed.has("--full") && (in_ci == "true" || in_ci == "1"));
}

fs::path cache_directory(const TypedFlags& typed) {
  const auto value = typed.find("--cache-dir");
  if (value && value->text.empty()) throw Error("--cache-dir needs a directory");
  return fs::absolute(value ? fs::path(value->text) : KernelCache::default_root());
}

Selection selection_from(const RunFlags& flags, Selection selection) {
  if (flags.typed.has("--ci") && flags.typed.has("--full")) throw Error("--ci excludes --full");
  selection.world_sizes = parse_world_sizes(flags.typed.all("--num-gpu"));
  selection.cache_directory = cache_directory(flags.typed);
  constexpr auto backends = name_list("cuda", "host", "auto");
  const std::string backend = flags.typed.value_or("--backend", "auto").text;
  if (const auto index = index_of_name("back end", backend, backends); index < 2) {
    selection.backend = parse_name<Backend>(backends[index]);
  }

  const auto chosen = chosen_benchmarks(flags);
  const auto typed = typed_values(flags, chosen);
  for (const BenchmarkDefinition* benchmark : chosen) {
    std::map<std::string, Values> values;
    for (const Axis& axis : benchmark->axes) {
      if (typed.contains(axis.name))
        values[axis.name] = parse_axis_values(axis, typed.at(axis.name));
    }
    selection.benchmarks.push_back(
        select_benchmark(*benchmark, flags.uses_ci_range() ? Range::ci : Range::full, values));
  }
  const auto variants = chosen_variants(flags, chosen);
  for (SelectedBenchmark& benchmark : selection.benchmarks) benchmark.variants = variants;
  add_variables(selection, flags.typed.all("--env"));

  for (const std::string& directory : flags.typed.all("--kernel-dir"))
    add_kernel_directory(selection.kernel_directories, directory);
  selection.builds = builds_from(flags.typed);
  for (const std::string& list : flags.typed.all("--algorithm"))
    std::ranges::copy(list_items(list), std::back_inserter(selection.algorithms));
  selection.skips_unsafe_algorithms =
      std::ranges::count(selection.algorithms, "all", lower_case) > 0;
  return selection;
}

}  // namespace ranksweep
