#include "launcher/sweep/sweep.hpp"

#include "collectives/library.hpp"
#include "core/errors.hpp"
#include "core/process.hpp"
#include "core/program.hpp"
#include "core/secret_text.hpp"
#include "launcher/sweep/launch_loop.hpp"
#include "launcher/sweep/mpi_settings.hpp"
#include "launcher/sweep/variants.hpp"

namespace ranksweep {
namespace {

TextByName settings_of_sweep(const SweepSpec& spec, const Plan& plan, Backend backend) {
  TextByName settings = spec.settings;
  if (!this_program().files.empty()) settings["build"] = build_id();
  if (const Arguments& flags = this_program().own_flags; !flags.empty())
    settings["own flags"] = shell_quoted(without_secrets(flags));
  settings["backend"] = name_of(backend);
  const auto sources_in = [&](const std::vector<fs::path>& directories) {
    return digest_of_sources(directories, specs_of(plan.kernels), backend);
  };
  if (!spec.selection.kernel_directories.empty())
    settings["kernel sources"] = sources_in(spec.selection.kernel_directories);
  for (const auto& [label, directories, library] : spec.selection.builds) {
    if (!directories.empty()) settings["kernel sources@" + label] = sources_in(directories);
    if (!library.path.empty()) settings["nccl_lib@" + label] = path_with_digest(library.path);
    if (!library.algorithm.empty()) settings["algorithm@" + label] = library.algorithm;
  }
  return settings;
}

Environment environment_of_sweep(const SweepSpec& spec, const Executor& executor,
                                 const Compiler* compiler) {
  Environment environment = executor.environment();
  environment.versions["ranksweep"] = RANKSWEEP_VERSION;
  if (compiler != nullptr) environment.versions["compiler"] = compiler->version();
  environment.versions.insert(this_program().versions.begin(), this_program().versions.end());
  environment.command = spec.command;
  environment.variables = spec.selection.variables;
  environment.variables.merge(variables_that_bear_on_results());
  if (const auto& [name, value] = nccl_graph_registration;
      executor.backend() == Backend::cuda && this_program().owns_process &&
      join(spec.job.launcher_arguments).find(name) == std::string::npos) {
    environment.variables.emplace(name, value);
  }
  for (const SweptAxis& axis : spec.selection.variable_axes) environment.variables.erase(axis.name);
  return environment;
}

/// An axis value is part of a row's identity, so it cannot be hidden.
void refuse_logins_in_axes(const Plan& plan) {
  for (const PlannedCase& planned : plan.cases) {
    for (const auto& [name, value] : planned.axis_values) {
      if (!has_login(value.text())) continue;
      throw Error(
          "a value of the axis {} has a login in it, which the results would record; let the "
          "benchmark read it from a variable",
          name);
    }
  }
}

/// Open MPI 4 would follow the file, under the algorithm's name.
void refuse_rules_beside_algorithms(const JobOptions& job, const Plan& plan) {
  constexpr const char* rules = "coll_tuned_dynamic_rules_filename";
  for (const PlannedJob& planned : plan.jobs) {
    if (planned.has_algorithm && MpiSettings(job.launcher_arguments, planned.variables).has(rules))
      throw Error("--algorithm excludes Open MPI's setting {}", rules);
  }
}

SweepOutcome outcome_of(const Results& results, bool has_failed_wrapper, bool are_minimums_used) {
  const std::vector<Row>& rows = results.rows;
  if (interrupting_signal() != 0) return {exit_status::interrupted_by(interrupting_signal())};
  if (std::ranges::any_of(rows, is_broken, &Row::status)) return {exit_status::bad_result};
  if (const auto below = std::ranges::count_if(rows, is_below_floor); below > 0)
    return {exit_status::bad_result,
            "the minimum bandwidth is not met in " + count_of(std::size_t(below), "row")};
  if (std::ranges::count(rows, Status::ok, &Row::status) == 0)
    return {exit_status::refused, "nothing could be measured"};
  if (has_failed_wrapper)
    return {exit_status::refused, "the rows are measured, but the --wrap command failed"};
  return {results.complete && are_minimums_used ? exit_status::ok : exit_status::refused};
}

}  // namespace

Sweep::Sweep(SweepSpec spec, Executor& executor, Console& console)
    : spec_(std::move(spec)), executor_(executor), console_(console) {
  const Backend backend = executor.backend();
  std::tie(plan_, results_.rows) =
      make_plan(spec_.selection, backend, executor.capacity(), console);
  if (!harness_kernel::all(backend).empty()) compiler_ = make_compiler(backend);
  if (backend == Backend::host) refuse_rules_beside_algorithms(spec_.job, plan_);
  refuse_logins_in_axes(plan_);
  results_.environment = environment_of_sweep(spec_, executor, compiler_.get());
  results_.settings = settings_of_sweep(spec_, plan_, backend);
  for (Row& row : results_.rows) {
    if (row.mode.empty()) row.mode = name_of(spec_.method.mode);
    row.cache = name_of(spec_.method.cache);
  }
  results_ = without_secrets(std::move(results_));
}

std::vector<std::string> Sweep::input_files() const {
  const JobOptions& job = spec_.job;
  std::set<std::string> names{job.hostfile, job.nccl_library};
  for (const std::vector<std::string>& words : {job.launcher_arguments, split(job.wrapper, ' ')})
    names.insert(words.begin(), words.end());
  std::vector<Build> builds = spec_.selection.builds;
  builds.push_back({.kernel_directories = spec_.selection.kernel_directories});
  for (const auto& [label, directories, library] : builds) {
    names.insert(library.path);
    const auto files = overridden_files(directories, specs_of(plan_.kernels), executor_.backend());
    for (std::size_t i = 0; i < directories.size(); ++i) {
      for (const std::string& file : files[i]) names.insert(directories[i] / file);
    }
  }
  for (const PlannedJob& planned : plan_.jobs) {
    for (const auto& [name, value] : planned.variables) names.insert(value);
  }
  for (const PlannedCase& planned : plan_.cases) {
    for (const auto& [name, value] : planned.axis_values) {
      if (const auto* text = std::get_if<std::string>(&value.storage())) names.insert(*text);
    }
  }
  return {names.begin(), names.end()};
}

void Sweep::prepare() const {
  { const TemporaryDirectory writable(spec_.selection.cache_directory); }
  for (const SelectedBenchmark& selected : spec_.selection.benchmarks) {
    const BenchmarkDefinition& benchmark = *selected.definition;
    if (!benchmark.before_launch) continue;
    std::set<int> sizes;
    for (const PlannedCase& planned : plan_.cases) {
      const auto rows = std::span(results_.rows).subspan(planned.rows.first, planned.rows.count);
      const std::size_t due = repeats_due_for(rows, spec_);
      for (const Row& row : rows) {
        if (row.benchmark == benchmark.name && lacks_repeats(row, due))
          sizes.insert(row.world_size);
      }
    }
    try {
      if (!sizes.empty()) benchmark.before_launch({sizes.begin(), sizes.end()});
    } catch (const std::exception& error) {
      throw Error("the before_launch hook of {} failed: {}", benchmark.name, error.what());
    }
  }
}

SweepOutcome Sweep::run(const std::vector<RowSink*>& sinks) {
  ResultCollector collector(spec_, plan_, results_, sinks, console_);
  if (this_program().owns_process) defer_interruptions();
  Precompiled kernels;
  if (compiler_) {
    const auto will_run = [&](std::size_t row) { return collector.is_unfinished(row); };
    kernels = precompile(needed_kernels(plan_, executor_.backend(), will_run),
                         executor_.architectures(), *compiler_, spec_.selection, console_);
    results_.kernel_cache = kernels.use;
  }
  for (RowSink* sink : sinks) sink->begin();
  JobErrors errors;
  try {
    errors = run_launches(spec_, plan_, kernels, executor_, collector, console_);
  } catch (...) {
    collector.close();
    throw;
  }
  collector.close();
  SweepOutcome outcome = outcome_of(results_, errors.has_failed_wrapper,
                                    collector.min_bandwidths().report_unused(console_));
  outcome.job_error = errors.first;
  return outcome;
}

}  // namespace ranksweep
