#include "launcher/sweep/plan.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "core/errors.hpp"
#include "launcher/sweep/kernel_overrides.hpp"
#include "worker/protocol/vote.hpp"

namespace ranksweep {
namespace {

/// As in the rows of an imported log.
constexpr const char* groups_param = "groups";

std::set<int> default_world_sizes(const BenchmarkDefinition& benchmark,
                                  const Selection& selection) {
  std::set<int> sizes(benchmark.world_sizes.begin(), benchmark.world_sizes.end());
  if (!selection.job_size) return sizes;
  // A split is written for the job's ranks.
  if (selection.split) sizes.clear();
  sizes.insert(*selection.job_size);
  return sizes;
}

std::set<int> runnable_world_sizes(const Selection& selection, const Capacity& capacity,
                                   Console& console) {
  std::set<int> sizes(selection.world_sizes.begin(), selection.world_sizes.end());
  if (!sizes.empty() && *sizes.rbegin() > capacity.ranks) {
    throw Error("cannot run --num-gpu {}: {}; valid: 1 to {}", *sizes.rbegin(), capacity.reason,
                capacity.ranks);
  }
  if (!sizes.empty()) return sizes;

  for (const SelectedBenchmark& benchmark : selection.benchmarks)
    sizes.merge(default_world_sizes(*benchmark.definition, selection));
  const std::vector<int> too_large(sizes.upper_bound(capacity.ranks), sizes.end());
  sizes.erase(sizes.upper_bound(capacity.ranks), sizes.end());
  if (sizes.empty()) {
    throw Error("nothing to run: the world sizes are {}, and {}; try --num-gpu {}",
                format_ranges(too_large), capacity.reason, capacity.ranks);
  }
  if (!too_large.empty()) {
    console.note(
        fmt::format("skipping world size {}: {}", format_ranges(too_large), capacity.reason));
  }
  return sizes;
}

/// In floating point, since the product of a few long lists can exceed any integer.
double case_count(const std::vector<SweptAxis>& axes) {
  double count = 1;
  for (const SweptAxis& axis : axes) count *= static_cast<double>(axis.values.size());
  return count;
}

void require_modest_size(const Selection& selection, Backend backend, std::size_t world_sizes,
                         Console& console) {
  double rows = 0;
  for (const SelectedBenchmark& benchmark : selection.benchmarks) {
    const std::size_t variants = choose_variants(*benchmark.definition, selection, backend).size();
    if (variants == 0)
      console.note(fmt::format("leaving out {}, which has none of those variants",
                               benchmark.definition->name));
    rows += case_count(benchmark.axes) * static_cast<double>(variants * world_sizes);
  }
  if (rows * case_count(selection.variable_axes) > max_rows) {
    throw Error("the sweep has more than {} rows; narrow it", max_rows);
  }
}

bool is_among(const std::vector<Params>& scenarios, const Params& params) {
  const auto agrees = [&](const Params::Entry& own) { return params.at(own.first) == own.second; };
  return std::ranges::any_of(
      scenarios, [&](const Params& scenario) { return std::ranges::all_of(scenario, agrees); });
}

class Planner {
 public:
  Planner(const Selection& selection, Backend backend) : selection_(selection), backend_(backend) {}

  void add_launch(int world_size, const Params& swept_variables) {
    PlannedLaunch launch{world_size, selection_.variables};
    Params launch_params = swept_variables;
    for (const auto& [name, value] : swept_variables) launch.variables[name] = value.text();
    if (selection_.split) launch.colors = selection_.split->colors(world_size);
    const int groups = selection_.split ? std::ranges::max(launch.colors) + 1 : 1;
    if (groups > 1) launch_params.set(groups_param, groups);
    plan_.launches.push_back(std::move(launch));
    for (const SelectedBenchmark& benchmark : selection_.benchmarks) {
      if (selection_.world_sizes.empty() &&
          !default_world_sizes(*benchmark.definition, selection_).contains(world_size))
        continue;
      if (selection_.split &&
          std::ranges::count(benchmark.axes, groups_param, &SweptAxis::name) > 0) {
        throw Error("--split would hide the axis {} of {}", groups_param,
                    benchmark.definition->name);
      }
      add_benchmark(benchmark, world_size / groups, launch_params);
    }
  }

  /// A row that is timed in the belief that it is the edited one would be a silent wrong answer.
  void require_all_used(Console& console) const {
    const std::vector<KernelSpec> kernels = specs_of(plan_.kernels);
    require_overrides(selection_.kernel_directories, kernels, backend_, console);
    for (const Rival& rival : selection_.rivals) {
      require_overrides(rival.kernel_directories, kernels, backend_, console);
      if (!rival.kernel_directories.empty() && !with_own_kernels_.contains(rival.label))
        throw Error("the --kernel-dir of '{}' overrides no kernel that is timed", rival.label);
      if (rival.library != LibraryChoice{} && !with_own_library_.contains(rival.label))
        throw Error("'{}' bears on no row; add the library to --variant", rival.label);
    }
    if (!selection_.algorithms.empty() && !has_algorithm_)
      throw Error("--algorithm bears on no row: it takes a library variant that has a choice");
  }

  Plan take() { return std::move(plan_); }

 private:
  void add_benchmark(const SelectedBenchmark& selected, int world_size,
                     const Params& launch_params) {
    const BenchmarkDefinition& benchmark = *selected.definition;
    const auto case_of = [&](const Params& values) {
      Params params =
          benchmark.normalize ? benchmark.normalize({backend_, world_size, values}) : values;
      for (const auto& [name, value] : launch_params) params.set(name, value);
      return Row{.benchmark = benchmark.name,
                 .backend = std::string(to_string(backend_)),
                 .world_size = world_size,
                 .params = std::move(params)};
    };
    for (const auto& [values, names] : selected.listed_cases) {
      std::vector<ChosenVariant> variants;
      variants.reserve(names.size());
      for (const std::string& name : names)
        variants.push_back(variant_named(name, benchmark, selection_, backend_));
      add_case(benchmark, case_of(values), values, variants);
    }
    if (!selected.listed_cases.empty()) return;
    const std::vector<ChosenVariant> variants = choose_variants(benchmark, selection_, backend_);
    if (variants.empty()) return;
    std::unordered_set<std::string> seen;
    for (const Params& values : combinations(selected.axes)) {
      if (!selected.scenarios.empty() && !is_among(selected.scenarios, values)) continue;
      Row row = case_of(values);
      if (seen.insert(case_identity(row)).second)
        add_case(benchmark, std::move(row), values, variants);
    }
  }

  void add_case(const BenchmarkDefinition& benchmark, Row row, const Params& axis_values,
                const std::vector<ChosenVariant>& variants) {
    // A rival of a part would count as a further part.
    const bool has_all_parts = std::ranges::all_of(benchmark.variants, [&](const Variant& own) {
      const auto is_it = [&](const ChosenVariant& chosen) { return chosen.variant == &own; };
      const auto is_changed = [&](const ChosenVariant& chosen) {
        return is_it(chosen) && chosen.name != variant_name(own, backend_);
      };
      return !own.is_part ||
             (std::ranges::any_of(variants, is_it) && std::ranges::none_of(variants, is_changed));
    });
    PlannedCase& planned = plan_.launches.back().cases.emplace_back(
        PlannedCase{plan_.rows.size(), axis_values, {}, has_all_parts});
    std::map<std::string, int> uses;
    for (const ChosenVariant& chosen : variants) {
      const Variant& variant = *chosen.variant;
      const Case what(backend_, row.world_size, with_tunables(row.params, variant, chosen.config));
      PlannedVariant own{chosen, is_optional(chosen, selection_)};
      const Ballot outcome = attempt([&] { return prepare(benchmark, variant, what, own); });
      if (!takes_from_rival(benchmark, own) && chosen.needs_override) continue;
      note_library(chosen.rival);
      planned.variants.push_back(std::move(own));
      const int use = ++uses[chosen.name];
      row.variant = use > 1 ? fmt::format("{}#{}", chosen.name, use) : chosen.name;
      row.config = chosen.config;
      row.is_part = variant.is_part;
      row.is_alone = benchmark.lone_variants.contains(variant.name);
      row.status = outcome.status;
      row.message = outcome.text;
      plan_.rows.push_back(row);
    }
  }

  /// The benchmark's own kernels only check the library's call.
  bool takes_from_rival(const BenchmarkDefinition& benchmark, const PlannedVariant& planned) {
    const Rival& rival = planned.chosen.rival;
    if (rival.kernel_directories.empty()) return false;
    const bool is_library = is_call_of_library(*planned.chosen.variant);
    for (auto i = is_library ? benchmark.kernels.size() : 0; i < planned.kernels.size(); ++i) {
      const std::string file = source_file_name(plan_.kernels[planned.kernels[i]].spec, backend_);
      const auto [known, is_new] = is_overridden_.try_emplace({rival.label, file});
      if (is_new) known->second = gives_any_file(rival, selection_, file);
      if (!known->second) continue;
      with_own_kernels_.insert(rival.label);
      return true;
    }
    return false;
  }

  void note_library(const Rival& rival) {
    if (rival.library != LibraryChoice{}) with_own_library_.insert(rival.label);
    if (rival.library.algorithm.empty()) return;
    has_algorithm_ = true;
    // Open MPI reads this once, at its start. By itself it changes no choice.
    if (backend_ == Backend::host)
      plan_.launches.back().variables.emplace("OMPI_MCA_coll_tuned_use_dynamic_rules", "1");
  }

  Ballot prepare(const BenchmarkDefinition& benchmark, const Variant& variant, const Case& what,
                 PlannedVariant& planned) {
    std::vector<SkipReason> reasons = benchmark.skip_reasons;
    if (variant.skip_if) reasons.push_back(variant.skip_if);
    for (const SkipReason& reason : reasons) {
      if (std::string text = reason(what); !text.empty()) return {Status::skipped, std::move(text)};
    }
    const Rival& chosen = planned.chosen.rival;
    const Rival rival = chosen.kernel_directories.empty() ? Rival{} : chosen;
    const KernelSources sources = sources_of(rival, selection_);
    for (const auto* choices : {&benchmark.kernels, &variant.kernels}) {
      for (const KernelChoice& choice : *choices) {
        PlannedKernel kernel{choice(what), rival};
        const auto [known, is_new] = kernel_index_.try_emplace(kernel.id(), plan_.kernels.size());
        if (is_new && !sources.find(source_file_name(kernel.spec, backend_))) {
          kernel_index_.erase(known);
          return missing_source(kernel.spec, sources);
        }
        if (is_new) plan_.kernels.push_back(std::move(kernel));
        planned.kernels.push_back(known->second);
      }
    }
    return {Status::planned};
  }

  Ballot missing_source(const KernelSpec& spec, const KernelSources& sources) const {
    const std::string wanted = source_file_name(spec, backend_);
    if (sources.find(
            source_file_name(spec, backend_ == Backend::cuda ? Backend::host : Backend::cuda))) {
      return {Status::skipped,
              fmt::format("there is no {} for the {} back end", wanted, to_string(backend_))};
    }
    return {Status::failed,
            fmt::format("there is no kernel source {}; list it under KERNELS", wanted)};
  }

  const Selection& selection_;
  Backend backend_;
  std::unordered_map<std::string, std::size_t> kernel_index_;
  /// By label and file.
  std::map<std::pair<std::string, std::string>, bool> is_overridden_;
  std::set<std::string> with_own_kernels_;
  std::set<std::string> with_own_library_;
  bool has_algorithm_ = false;
  Plan plan_;
};

}  // namespace

VariantSpec PlannedVariant::spec(std::size_t row, Backend backend) const {
  return {.row = row,
          .name = variant_name(*chosen.variant, backend),
          .config = chosen.config,
          .kernels = chosen.rival.kernel_directories.empty() ? "" : chosen.rival.label,
          .library = chosen.rival.library,
          .is_optional = is_optional};
}

std::vector<KernelSpec> specs_of(const std::vector<PlannedKernel>& kernels) {
  std::vector<KernelSpec> specs;
  std::ranges::transform(kernels, std::back_inserter(specs), &PlannedKernel::spec);
  return specs;
}

Plan make_plan(const Selection& selection, Backend backend, const Capacity& capacity,
               Console& console) {
  const std::set<int> world_sizes = runnable_world_sizes(selection, capacity, console);
  const bool is_listed = !selection.benchmarks.front().listed_cases.empty();
  if (!is_listed) require_modest_size(selection, backend, world_sizes.size(), console);
  Planner planner(selection, backend);
  for (const int world_size : world_sizes) {
    for (const Params& variables : combinations(selection.variable_axes))
      planner.add_launch(world_size, variables);
  }
  if (!is_listed) planner.require_all_used(console);
  return planner.take();
}

}  // namespace ranksweep
