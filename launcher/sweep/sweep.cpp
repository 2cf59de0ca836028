#include "launcher/sweep/sweep.hpp"

#include "collectives/library.hpp"
#include "core/errors.hpp"
#include "core/program.hpp"
#include "launcher/cli/settings.hpp"
#include "launcher/command_files.hpp"
#include "launcher/jobs/interruption.hpp"
#include "launcher/jobs/mpi_settings.hpp"
#include "launcher/sweep/kernel_overrides.hpp"
#include "launcher/sweep/launch_loop.hpp"

namespace ranksweep {
namespace {

Results planned_results(const RunOptions& options, const Cluster& cluster, const Compiler* compiler,
                        Plan& plan) {
  const Selection& selection = options.selection;
  Results results{.environment = cluster.environment(),
                  .settings = recorded_settings(options),
                  .rows = std::move(plan.rows)};
  results.settings["build"] = build_id();
  results.settings["backend"] = name_of(cluster.backend());
  const auto sources_in = [&](const std::vector<fs::path>& directories) {
    return digest_of_sources(directories, specs_of(plan.kernels), cluster.backend());
  };
  if (!selection.kernel_directories.empty())
    results.settings["kernel sources"] = sources_in(selection.kernel_directories);
  for (const auto& [label, directories, library] : selection.rivals) {
    if (!directories.empty()) results.settings["kernel sources@" + label] = sources_in(directories);
    if (!library.path.empty())
      results.settings["nccl_lib@" + label] = path_with_digest(library.path);
    if (!library.algorithm.empty()) results.settings["algorithm@" + label] = library.algorithm;
  }
  Environment& environment = results.environment;
  environment.versions["ranksweep"] = RANKSWEEP_VERSION;
  if (compiler != nullptr) environment.versions["compiler"] = compiler->version();
  environment.versions.insert(this_program().versions.begin(), this_program().versions.end());
  environment.command = options.command;
  environment.variables = selection.variables;
  environment.variables.merge(variables_that_bear_on_results());
  if (const auto& [name, value] = nccl_graph_registration;
      cluster.backend() == Backend::cuda &&
      join(options.job.launcher_arguments).find(name) == std::string::npos) {
    environment.variables.emplace(name, value);
  }
  for (const SweptAxis& axis : selection.variable_axes) environment.variables.erase(axis.name);
  for (Row& row : results.rows) {
    row.mode = name_of(options.method.mode);
    row.cache = name_of(options.method.cache);
  }
  return without_secrets(std::move(results));
}

/// An axis value is part of a row's identity, so it cannot be hidden.
void refuse_logins_in_axes(const Plan& plan) {
  for (const PlannedLaunch& launch : plan.launches) {
    for (const PlannedCase& planned : launch.cases) {
      for (const auto& [name, value] : planned.axis_values) {
        if (!has_login(value.text())) continue;
        throw Error(
            "a value of the axis {} has a login in it, which the results would record; let the "
            "benchmark read it from a variable",
            name);
      }
    }
  }
}

/// The files that the sweep reads, and whatever else among its arguments may name one.
std::vector<std::string> inputs_of(const RunOptions& options, const Plan& plan, Backend backend) {
  const JobOptions& job = options.job;
  std::set<std::string> names{job.hostfile, job.nccl_library};
  for (const std::vector<std::string>& words : {job.launcher_arguments, split(job.wrapper, ' ')})
    names.insert(words.begin(), words.end());
  std::vector<Rival> builds = options.selection.rivals;
  builds.push_back({.kernel_directories = options.selection.kernel_directories});
  for (const auto& [label, directories, library] : builds) {
    names.insert(library.path);
    const auto files = overridden_files(directories, specs_of(plan.kernels), backend);
    for (std::size_t i = 0; i < directories.size(); ++i) {
      for (const std::string& file : files[i]) names.insert(directories[i] / file);
    }
  }
  for (const PlannedLaunch& launch : plan.launches) {
    for (const auto& [name, value] : launch.variables) names.insert(value);
    for (const PlannedCase& planned : launch.cases) {
      for (const auto& [name, value] : planned.axis_values) {
        if (const auto* text = std::get_if<std::string>(&value.storage())) names.insert(*text);
      }
    }
  }
  return {names.begin(), names.end()};
}

/// Open MPI 4 would follow the file, under the algorithm's name.
void refuse_rules_beside_algorithms(const RunOptions& options, const Plan& plan, Backend backend) {
  if (backend != Backend::host) return;
  constexpr const char* rules = "coll_tuned_dynamic_rules_filename";
  const auto has_algorithm = [](const PlannedCase& planned) {
    return std::ranges::any_of(planned.variants, [](const PlannedVariant& variant) {
      return !variant.chosen.rival.library.algorithm.empty();
    });
  };
  for (const PlannedLaunch& launch : plan.launches) {
    if (std::ranges::any_of(launch.cases, has_algorithm) &&
        MpiSettings(options.job.launcher_arguments, launch.variables).has(rules))
      throw Error("--algorithm excludes Open MPI's setting {}", rules);
  }
}

void run_hooks(const Selection& selection, const Results& results, const RowFilter& will_run) {
  for (const SelectedBenchmark& selected : selection.benchmarks) {
    const BenchmarkDefinition& benchmark = *selected.definition;
    if (!benchmark.before_launch) continue;
    std::set<int> sizes;
    for (std::size_t index = 0; index < results.rows.size(); ++index) {
      const Row& row = results.rows[index];
      if (row.benchmark == benchmark.name && will_run(index)) sizes.insert(row.world_size);
    }
    try {
      if (!sizes.empty()) benchmark.before_launch({sizes.begin(), sizes.end()});
    } catch (const std::exception& error) {
      throw Error("the before_launch hook of {} failed: {}", benchmark.name, error.what());
    }
  }
}

}  // namespace

SweepOutcome run_sweep(const RunOptions& options, Plan& plan, Cluster& cluster, Console& console) {
  const Selection& selection = options.selection;
  const std::unique_ptr<Compiler> compiler =
      harness_kernel::all(cluster.backend()).empty() ? nullptr : make_compiler(cluster.backend());
  refuse_rules_beside_algorithms(options, plan, cluster.backend());
  refuse_logins_in_axes(plan);
  if (!options.outputs.empty())
    require_outputs(options.outputs, inputs_of(options, plan, cluster.backend()));
  Results results = planned_results(options, cluster, compiler.get(), plan);
  ResultStore store(options, results, console);
  if (options.dry_run) {
    if (!store.is_resumed()) store.finish();
    return {std::move(results)};
  }

  { const TemporaryDirectory writable(selection.cache_directory); }
  ResultCollector collector(options, plan, results, store, console);
  const auto will_run = [&](std::size_t row) { return collector.is_unfinished(row); };
  if (options.runs_hooks) run_hooks(selection, results, will_run);
  defer_interruptions();
  Precompiled kernels;
  if (compiler) {
    kernels = precompile(needed_kernels(plan, cluster.backend(), will_run), cluster.architectures(),
                         *compiler, selection, console);
    results.kernel_cache = kernels.use;
  }
  store.begin();
  LaunchLoop launches(options, plan, cluster, collector, console);
  try {
    launches.run(kernels);
  } catch (...) {
    collector.close();
    throw;
  }
  collector.close();
  store.note_place_in_history();
  return {std::move(results), store.can_be_resumed(), launches.has_failed_wrapper(),
          !collector.floors().report_unused(console)};
}

}  // namespace ranksweep
