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

struct ChosenVariant {
  const Variant* variant;
  std::string row_name;
};

std::vector<ChosenVariant> choose_variants(const BenchmarkDefinition& benchmark,
                                           const Selection& selection, Backend backend) {
  std::vector<std::string> own;
  std::vector<std::string> names = selection.variants;
  for (const Variant& variant : benchmark.variants) {
    own.push_back(variant_name(variant, backend));
    const bool is_default = std::ranges::count(variant.default_on, backend) > 0 &&
                            (!selection.keeps_to_common_variants || variant.default_on.size() > 1);
    if (selection.variants.empty() && is_default) names.push_back(own.back());
  }
  std::ranges::replace(names, std::string(library_variant),
                       variant_name({.name = library_variant}, backend));
  // Of several benchmarks each takes the names it has, but the wrong library is always a mistake.
  const std::string other_library = backend == Backend::cuda ? "mpi" : "nccl";
  std::erase_if(names, [&](const std::string& name) {
    const bool is_mistake =
        name == other_library &&
        std::ranges::count(benchmark.variants, library_variant, &Variant::name) > 0;
    return !is_mistake && std::ranges::count(own, name) == 0;
  });

  std::vector<ChosenVariant> chosen;
  std::map<std::string, int> uses;
  for (const std::string& name : names) {
    const int use = ++uses[name];
    chosen.push_back({&find_variant(benchmark, name, backend),
                      use > 1 ? fmt::format("{}#{}", name, use) : name});
  }
  return chosen;
}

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
  Planner(const Selection& selection, Backend backend)
      : selection_(selection), backend_(backend), sources_(selection.kernel_directories) {}

  void add_launch(int world_size, const Params& swept_variables) {
    PlannedLaunch launch{world_size, selection_.variables};
    Params launch_params = swept_variables;
    for (const auto& [name, values] : selection_.variable_axes) {
      const Value& value = swept_variables.at(name);
      launch.variables[name] = value.text();
      const auto place =
          static_cast<std::size_t>(std::ranges::find(values, value) - values.begin());
      if (is_secret_name(name)) launch_params.set(name, hidden_axis_value(place));
    }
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

  Plan take() { return std::move(plan_); }

 private:
  void add_benchmark(const SelectedBenchmark& selected, int world_size,
                     const Params& launch_params) {
    const BenchmarkDefinition& benchmark = *selected.definition;
    const std::vector<ChosenVariant> variants = choose_variants(benchmark, selection_, backend_);
    if (variants.empty()) return;
    const bool has_all_parts = std::ranges::all_of(benchmark.variants, [&](const Variant& own) {
      return !own.is_part || std::ranges::count(variants, &own, &ChosenVariant::variant) > 0;
    });
    std::unordered_set<std::string> seen;
    for (Params& values : combinations(selected.axes)) {
      if (!selected.scenarios.empty() && !is_among(selected.scenarios, values)) continue;
      Params params =
          benchmark.normalize ? benchmark.normalize({backend_, world_size, values}) : values;
      for (const auto& [name, value] : launch_params) params.set(name, value);
      Row row{.benchmark = benchmark.name,
              .backend = std::string(to_string(backend_)),
              .world_size = world_size,
              .params = params};
      if (!seen.insert(case_identity(row)).second) continue;

      const Case what(backend_, world_size, std::move(params));
      PlannedCase& planned = plan_.launches.back().cases.emplace_back(
          PlannedCase{plan_.rows.size(), std::move(values), {}, has_all_parts});
      for (const auto& [variant, row_name] : variants) {
        PlannedVariant& own =
            planned.variants.emplace_back(PlannedVariant{variant_name(*variant, backend_)});
        const Ballot outcome =
            attempt([&, &variant = variant] { return prepare(benchmark, *variant, what, own); });
        row.variant = row_name;
        row.is_part = variant->is_part;
        row.is_alone = benchmark.lone_variants.contains(variant->name);
        row.status = outcome.status;
        row.message = outcome.text;
        plan_.rows.push_back(row);
      }
    }
  }

  Ballot prepare(const BenchmarkDefinition& benchmark, const Variant& variant, const Case& what,
                 PlannedVariant& planned) {
    std::vector<SkipReason> reasons = benchmark.skip_reasons;
    if (variant.skip_if) reasons.push_back(variant.skip_if);
    for (const SkipReason& reason : reasons) {
      if (std::string text = reason(what); !text.empty()) return {Status::skipped, std::move(text)};
    }
    for (const auto* choices : {&benchmark.kernels, &variant.kernels}) {
      for (const KernelChoice& choice : *choices) {
        KernelSpec spec = choice(what);
        const auto [known, is_new] =
            kernel_index_.try_emplace(kernel_id(spec), plan_.kernels.size());
        if (is_new && !sources_.find(source_file_name(spec, backend_))) {
          kernel_index_.erase(known);
          return missing_source(spec);
        }
        if (is_new) plan_.kernels.push_back(std::move(spec));
        planned.kernels.push_back(known->second);
      }
    }
    return {Status::planned};
  }

  Ballot missing_source(const KernelSpec& spec) const {
    const std::string wanted = source_file_name(spec, backend_);
    if (sources_.find(
            source_file_name(spec, backend_ == Backend::cuda ? Backend::host : Backend::cuda))) {
      return {Status::skipped,
              fmt::format("there is no {} for the {} back end", wanted, to_string(backend_))};
    }
    return {Status::failed,
            fmt::format("there is no kernel source {}; list it under KERNELS", wanted)};
  }

  const Selection& selection_;
  Backend backend_;
  KernelSources sources_;
  std::unordered_map<std::string, std::size_t> kernel_index_;
  Plan plan_;
};

}  // namespace

Plan make_plan(const Selection& selection, Backend backend, const Capacity& capacity,
               Console& console) {
  const std::set<int> world_sizes = runnable_world_sizes(selection, capacity, console);
  require_modest_size(selection, backend, world_sizes.size(), console);
  Planner planner(selection, backend);
  for (const int world_size : world_sizes) {
    for (const Params& variables : combinations(selection.variable_axes))
      planner.add_launch(world_size, variables);
  }
  return planner.take();
}

}  // namespace ranksweep
