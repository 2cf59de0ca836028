// The `run` command: from options to an exit status.
#include <algorithm>

#include "core/errors.hpp"
#include "core/hash.hpp"
#include "launcher/commands.hpp"
#include "launcher/jobs/interruption.hpp"
#include "launcher/sweep/sweep.hpp"

namespace ranksweep {
namespace {

std::string digest_of_kernel_directories(const std::vector<fs::path>& directories, const Plan& plan,
                                         Backend backend) {
  std::set<std::string> names;
  for (const KernelSpec& spec : plan.kernels) names.insert(source_file_name(spec, backend));
  std::vector<std::string> texts;
  for (const std::string& name : names) {
    for (auto& [file, text] : KernelSources(directories).with_includes(name))
      texts.push_back(std::move(text));
  }
  return digest_of_parts(texts);
}

TextByName settings_of(const RunOptions& options, const Plan& plan, Backend backend) {
  const Method& method = options.method;
  TextByName settings{{"build", build_id()},
                      {"backend", std::string(name_of(backend))},
                      {"mode", std::string(name_of(method.mode))},
                      {"cache", std::string(name_of(method.cache))},
                      {"seed", std::to_string(method.seed)},
                      {"launches", std::to_string(options.launches)},
                      {"precision", fmt::format("{:g}", method.precision * 100)},
                      {"max_batch", std::to_string(method.max_batch)},
                      {"check", method.check ? "on" : "off"},
                      {"statistic", options.figures.statistic}};
  for (const auto& [name, count] :
       {std::pair("samples", method.samples), {"batch", method.batch}, {"warmup", method.warmup}}) {
    if (count) settings[name] = std::to_string(*count);
  }
  if (method.max_seconds) settings["max_time"] = fmt::format("{:g}", *method.max_seconds);
  std::vector<std::string> quantiles;
  std::ranges::transform(options.figures.quantiles, std::back_inserter(quantiles), quantile_name);
  if (!quantiles.empty()) settings["quantiles"] = join(quantiles, ",");
  for (const auto& [name, value] : options.selection.variables) settings["env " + name] = value;
  if (!options.selection.kernel_directories.empty()) {
    settings["kernel sources"] =
        digest_of_kernel_directories(options.selection.kernel_directories, plan, backend);
  }
  return settings;
}

Results planned_results(const RunOptions& options, const Cluster& cluster, const Compiler& compiler,
                        Plan& plan) {
  Results results{.environment = cluster.environment(),
                  .settings = settings_of(options, plan, cluster.backend()),
                  .rows = std::move(plan.rows)};
  Environment& environment = results.environment;
  environment.versions["ranksweep"] = RANKSWEEP_VERSION;
  environment.versions["compiler"] = compiler.version();
  environment.command = options.command;
  environment.variables = options.selection.variables;
  environment.variables.merge(variables_that_matter());
  for (const SweptAxis& axis : options.selection.variable_axes)
    environment.variables.erase(axis.name);
  for (Row& row : results.rows) {
    row.mode = name_of(options.method.mode);
    row.cache = name_of(options.method.cache);
  }
  return results;
}

void print_dry_run(const Plan& plan, const Results& results, const Cluster& cluster,
                   Console& console) {
  std::string text = fmt::format("{}:\n", count_of(results.rows.size(), "row"));
  for (const Row& row : results.rows) {
    const std::string outcome = row.status == Status::planned
                                    ? ""
                                    : fmt::format(" ({} {})", name_of(row.status), row.message);
    text += fmt::format("  {}{}\n", describe(row), outcome);
  }
  const auto will_run = [&](std::size_t row) {
    return results.rows[row].status == Status::planned;
  };
  const std::set<std::string> architectures = cluster.architectures();
  text += fmt::format("\nkernels, for {}:\n", join({architectures.begin(), architectures.end()}));
  for (const KernelSpec& spec : needed_kernels(plan, cluster.backend(), will_run))
    text += "  " + kernel_id(spec) + "\n";

  text +=
      cluster.can_relaunch() ? "\ncommands:\n" : "\ncommands: none, since the ranks are running\n";
  for (const PlannedLaunch& launch : plan.launches) {
    if (!cluster.can_relaunch()) break;
    const Command command = cluster.command_for(launch.world_size, launch.variables);
    text += " ";
    for (const auto& [name, value] : command.variables)
      text += fmt::format(" {}={}", name, shell_quoted({value}));
    text += " " + shell_quoted(command.words) + "\n";
  }
  console.results(text);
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

int exit_status_of(const Results& results, Console& console) {
  const bool any_broken = std::ranges::any_of(results.rows, is_broken, &Row::status);
  if (interrupting_signal() != 0) return exit_status::interrupted_by(interrupting_signal());
  if (any_broken) return exit_status::bad_result;
  if (std::ranges::count(results.rows, Status::ok, &Row::status) == 0) {
    console.note("ranksweep: nothing could be measured");
    return exit_status::refused;
  }
  return results.complete ? exit_status::ok : exit_status::refused;
}

}  // namespace

int run_sweep(const RunOptions& options, EnclosingJob* enclosing) {
  const Selection& selection = options.selection;
  Console console;
  Cluster cluster(selection, options.job, enclosing, console);
  const std::unique_ptr<Compiler> compiler = make_compiler(cluster.backend());
  Plan plan = make_plan(selection, cluster.backend(), cluster.capacity(), console);
  Results results = planned_results(options, cluster, *compiler, plan);

  ResultStore store(options.json, results);
  const bool is_resumed = options.resume && store.resume(console);
  if (options.dry_run) {
    print_dry_run(plan, results, cluster, console);
    if (!is_resumed) store.begin();
    return exit_status::ok;
  }

  { const TemporaryDirectory writable(selection.cache_directory); }
  ResultCollector collector(options, plan, results, store, console);
  const auto will_run = [&](std::size_t row) { return collector.is_unfinished(row); };
  run_hooks(selection, results, will_run);
  defer_interruptions();
  const Precompiled kernels = precompile(needed_kernels(plan, cluster.backend(), will_run),
                                         cluster.architectures(), *compiler, selection, console);
  results.kernel_cache = kernels.use;
  store.begin();
  try {
    Sweep(options, plan, cluster, collector, console).run(kernels);
  } catch (...) {
    collector.close();
    throw;
  }
  collector.close();
  if (!results.complete && options.json)
    console.note("to run the rest, repeat the command with --resume");
  return exit_status_of(results, console);
}

}  // namespace ranksweep
