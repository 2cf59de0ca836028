#include "launcher/sweep/plan.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "core/errors.hpp"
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
    const std::size_t variants = choose_variants(benchmark, selection, backend).size();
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
  const auto agrees = [&](const Params::Entry& wanted) {
    return params.at(wanted.first) == wanted.second;
  };
  return std::ranges::any_of(
      scenarios, [&](const Params& scenario) { return std::ranges::all_of(scenario, agrees); });
}

/// A part with other tunables or another build would count as a further part.
bool has_all_parts(const BenchmarkDefinition& benchmark, const std::vector<ChosenVariant>& chosen) {
  const auto is_changed_part = [](const ChosenVariant& one) {
    return one.variant->is_part && (!one.id.tunables.empty() || !one.id.label.empty());
  };
  const auto is_missing_part = [&](const Variant& variant) {
    return variant.is_part && std::ranges::count(chosen, &variant, &ChosenVariant::variant) == 0;
  };
  return std::ranges::none_of(chosen, is_changed_part) &&
         std::ranges::none_of(benchmark.variants, is_missing_part);
}

class Planner {
 public:
  Planner(const Selection& selection, Backend backend) : selection_(selection), backend_(backend) {}

  void add_job(int world_size, const Params& swept_variables) {
    PlannedJob job{world_size, selection_.variables};
    Params job_params = swept_variables;
    for (const auto& [name, value] : swept_variables) job.variables[name] = value.text();
    if (selection_.split) job.colors = selection_.split->colors(world_size);
    const int groups = selection_.split ? std::ranges::max(job.colors) + 1 : 1;
    if (groups > 1) job_params.set(groups_param, groups);
    plan_.jobs.push_back(std::move(job));
    for (const SelectedBenchmark& benchmark : selection_.benchmarks) {
      if (selection_.world_sizes.empty() &&
          !default_world_sizes(*benchmark.definition, selection_).contains(world_size))
        continue;
      if (selection_.split &&
          std::ranges::count(benchmark.axes, groups_param, &SweptAxis::name) > 0) {
        throw Error("--split would hide the axis {} of {}", groups_param,
                    benchmark.definition->name);
      }
      add_benchmark(benchmark, world_size / groups, job_params);
    }
  }

  /// A row that is timed in the belief that it is the edited one would be a silent wrong answer.
  void require_all_used(Console& console) const {
    const std::vector<KernelSpec> kernels = specs_of(plan_.kernels);
    require_overrides(selection_.kernel_directories, kernels, backend_, console);
    for (const Build& build : selection_.builds) {
      require_overrides(build.kernel_directories, kernels, backend_, console);
      if (!build.kernel_directories.empty() && !with_own_kernels_.contains(build.label))
        throw Error("the --kernel-dir of '{}' overrides no kernel that is timed", build.label);
      if (build.library != LibraryChoice{} && !with_own_library_.contains(build.label))
        throw Error("'{}' applies to no row; add the library to --variant", build.label);
    }
    if (!selection_.algorithms.empty() &&
        std::ranges::none_of(plan_.jobs, &PlannedJob::has_algorithm))
      throw Error(
          "--algorithm applies to no row: it needs a library variant with a choice of algorithms");
  }

  std::pair<Plan, std::vector<Row>> take() { return {std::move(plan_), std::move(rows_)}; }

 private:
  void add_benchmark(const SelectedBenchmark& selected, int world_size, const Params& job_params) {
    const BenchmarkDefinition& benchmark = *selected.definition;
    const auto case_of = [&](const Params& values) {
      Params params =
          benchmark.normalize ? benchmark.normalize({backend_, world_size, values}) : values;
      for (const auto& [name, value] : job_params) params.set(name, value);
      return RowId{.benchmark = benchmark.name,
                   .backend = std::string(to_string(backend_)),
                   .world_size = world_size,
                   .params = std::move(params)};
    };
    for (const auto& [values, ids] : selected.listed_cases) {
      std::vector<ChosenVariant> variants;
      variants.reserve(ids.size());
      for (const VariantId& id : ids)
        variants.push_back(choose_variant(id, benchmark, selection_, backend_));
      add_case(selected, case_of(values), values, variants);
    }
    if (!selected.listed_cases.empty()) return;
    const std::vector<ChosenVariant> variants = choose_variants(selected, selection_, backend_);
    if (variants.empty()) return;
    std::unordered_set<std::string> seen;
    for (const Params& values : combinations(selected.axes)) {
      if (!selected.scenarios.empty() && !is_among(selected.scenarios, values)) continue;
      const RowId row = case_of(values);
      if (seen.insert(case_identity(row)).second) add_case(selected, row, values, variants);
    }
  }

  void add_case(const SelectedBenchmark& selected, const RowId& id, const Params& axis_values,
                const std::vector<ChosenVariant>& variants) {
    const BenchmarkDefinition& benchmark = *selected.definition;
    const std::size_t case_index = plan_.cases.size();
    const std::size_t first_row = rows_.size();
    Row row{id};
    std::map<std::string, int> copies;
    for (const ChosenVariant& chosen : variants) {
      const Variant& variant = *chosen.variant;
      const Case what(backend_, row.world_size, with_tunables(row.params, variant, chosen.config));
      PlannedVariant planned{chosen, case_index, is_optional(chosen, selected)};
      const Ballot outcome = attempt([&] { return prepare(benchmark, variant, what, planned); });
      if (!takes_from_build(benchmark, planned) && chosen.needs_override) continue;
      note_library(chosen.build);
      plan_.variants.push_back(std::move(planned));
      row.variant = chosen.id;
      row.variant.copy = ++copies[chosen.id.text()];
      row.config = chosen.config;
      row.is_part = variant.is_part;
      row.is_alone = benchmark.lone_variants.contains(variant.name);
      const auto own_mode = benchmark.own_modes.find(variant.name);
      row.mode = own_mode != benchmark.own_modes.end() ? own_mode->second : "";
      row.status = outcome.status;
      row.message = outcome.text;
      rows_.push_back(row);
    }
    plan_.jobs.back().cases.push_back(case_index);
    plan_.cases.push_back({{first_row, rows_.size() - first_row},
                           plan_.jobs.size() - 1,
                           axis_values,
                           has_all_parts(benchmark, variants)});
  }

  bool is_optional(const ChosenVariant& chosen, const SelectedBenchmark& selected) const {
    if (!chosen.build.library.algorithm.empty()) return selection_.skips_unsafe_algorithms;
    return chosen.id.name == "nccl_symmetric" && !selected.variants;
  }

  /// Whether the build overrides a kernel that is timed. The benchmark's own kernels only check the
  /// library's call.
  bool takes_from_build(const BenchmarkDefinition& benchmark, const PlannedVariant& planned) {
    const Build& build = planned.chosen.build;
    if (build.kernel_directories.empty()) return false;
    const std::size_t first_timed = planned.chosen.id.is_library ? benchmark.kernels.size() : 0;
    for (std::size_t i = first_timed; i < planned.kernels.size(); ++i) {
      const std::string file = source_file_name(plan_.kernels[planned.kernels[i]].spec, backend_);
      const auto [known, is_new] = is_overridden_.try_emplace({build.label, file});
      if (is_new) known->second = gives_any_file(build, selection_, file);
      if (!known->second) continue;
      with_own_kernels_.insert(build.label);
      return true;
    }
    return false;
  }

  void note_library(const Build& build) {
    if (build.library != LibraryChoice{}) with_own_library_.insert(build.label);
    if (build.library.algorithm.empty()) return;
    PlannedJob& job = plan_.jobs.back();
    job.has_algorithm = true;
    // Open MPI reads this once, at its start. By itself it changes no choice.
    if (backend_ == Backend::host)
      job.variables.emplace("OMPI_MCA_coll_tuned_use_dynamic_rules", "1");
  }

  Ballot prepare(const BenchmarkDefinition& benchmark, const Variant& variant, const Case& what,
                 PlannedVariant& planned) {
    std::vector<SkipReason> reasons = benchmark.skip_reasons;
    if (variant.skip_if) reasons.push_back(variant.skip_if);
    for (const SkipReason& reason : reasons) {
      if (std::string text = reason(what); !text.empty()) return {Status::skipped, std::move(text)};
    }
    const Build& chosen = planned.chosen.build;
    const Build build = chosen.kernel_directories.empty() ? Build{} : chosen;
    const KernelSources sources = sources_of(build, selection_);
    for (const auto* choices : {&benchmark.kernels, &variant.kernels}) {
      for (const KernelChoice& choice : *choices) {
        PlannedKernel kernel{choice(what), build};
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
  Plan plan_;
  std::vector<Row> rows_;
};

}  // namespace

VariantSpec PlannedVariant::spec(std::size_t row) const {
  return {.row = row,
          .name = chosen.id.name,
          .config = chosen.config,
          .kernels = chosen.build.kernel_directories.empty() ? "" : chosen.build.label,
          .library = chosen.build.library,
          .is_optional = is_optional};
}

std::vector<KernelSpec> specs_of(const std::vector<PlannedKernel>& kernels) {
  std::vector<KernelSpec> specs;
  std::ranges::transform(kernels, std::back_inserter(specs), &PlannedKernel::spec);
  return specs;
}

std::pair<Plan, std::vector<Row>> make_plan(const Selection& selection, Backend backend,
                                            const Capacity& capacity, Console& console) {
  const std::set<int> world_sizes = runnable_world_sizes(selection, capacity, console);
  const bool is_listed = !selection.benchmarks.front().listed_cases.empty();
  if (!is_listed) require_modest_size(selection, backend, world_sizes.size(), console);
  Planner planner(selection, backend);
  for (const int world_size : world_sizes) {
    for (const Params& variables : combinations(selection.variable_axes))
      planner.add_job(world_size, variables);
  }
  if (!is_listed) planner.require_all_used(console);
  return planner.take();
}

}  // namespace ranksweep
