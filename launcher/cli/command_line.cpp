#include <ranksweep/main.hpp>

#include <CLI/CLI.hpp>

#include "core/errors.hpp"
#include "launcher/cli/analysis_commands.hpp"
#include "launcher/cli/flags.hpp"
#include "launcher/commands.hpp"
#include "launcher/jobs/enclosing_job.hpp"
#include "launcher/jobs/guardian.hpp"
#include "worker/worker.hpp"

namespace ranksweep {
namespace {

/// Adds flags that are kept as text, under one heading of the help.
class FlagGroup {
 public:
  FlagGroup(CLI::App& command, std::string heading)
      : command_(command), heading_(std::move(heading)) {}

  CLI::Option* value(const char* names, const char* type, Flag& flag, const char* help) {
    return finish(command_.add_option_function<std::string>(
                      names, [&flag](const std::string& text) { flag = text; }, help),
                  type)
        ->take_last();
  }
  CLI::Option* values(const char* names, const char* type, Flags& flags, const char* help) {
    return finish(command_.add_option(names, flags, help), type)->allow_extra_args(false);
  }
  CLI::Option* flag(const char* names, bool& flag, const char* help) {
    return command_.add_flag(names, flag, help)->group(heading_);
  }

 private:
  CLI::Option* finish(CLI::Option* option, const char* type) {
    return option->type_name(type)->group(heading_);
  }

  CLI::App& command_;
  std::string heading_;
};

constexpr const char* cache_dir_help = "Kernel cache and work folder (~/.cache/ranksweep)";

void add_selection_flags(CLI::App& command, SelectionFlags& flags) {
  command.add_option("benchmark", flags.benchmarks, "See `list`")->type_name("NAME");
  FlagGroup add(command, "What to run");
  add.values("--num-gpu,--num-gpus", "LIST", flags.num_gpu, "World sizes: 2,4,8 or 2-8");
  add.value("--backend", "NAME", flags.backend, "auto (default), cuda or host");
  auto* ci = add.flag("--ci", flags.ci, "The short range (default when CI is true or 1)");
  add.flag("--full", flags.full, "The full range")->excludes(ci);
  add.values("--set", "AXIS=V1,V2", flags.set, "Override an axis; sizes as 4096, 4K or 1MiB");
  add.values("--variant", "A,B", flags.variant, "The first is the reference; A,A adds a control");
  add.value("--cache-dir", "DIR", flags.cache_dir, cache_dir_help);
  add.values("--kernel-dir", "DIR", flags.kernel_dir, "Take kernel sources from here first");
}

void add_method_flags(CLI::App& command, RunFlags& flags) {
  FlagGroup add(command, "How to measure");
  add.value("--mode", "MODE", flags.mode, "graph (default), eager or sync");
  add.value("--cache", "STATE", flags.cache, "cold (default) or warm");
  add.value("--seed", "N", flags.seed, "For the inputs (0)");
  add.value("--launches", "N", flags.launches, "Go round the world sizes N times (1)");
  add.value("--precision", "PERCENT", flags.precision, "Sample until this precise (1)");
  add.value("--max-time", "SECONDS", flags.max_time, "Or until a case took this long (0.5)");
  add.value("--samples", "N", flags.samples, "Take exactly N samples");
  add.value("--batch,-n,--iters", "N", flags.batch, "Calls in one replay");
  add.value("--warmup,-w,--warmup_iters", "N", flags.warmup, "Further untimed calls at the start");
  add.flag("--no-check", flags.no_check, "Do not check the results");
  add.flag("--busy", flags.busy, "Also trace the device's busy time");
  add.flag("--stats", flags.stats, "Show each output's shape, mean and deviation");
}

void add_job_flags(CLI::App& command, RunFlags& flags) {
  FlagGroup add(command, "Ranks");
  add.values("--env", "NAME=VALUE", flags.selection.env, "Set on all ranks; twice for an axis");
  add.value("--nccl-lib", "PATH", flags.nccl_lib, "The NCCL library to use");
  add.flag("--share-gpus", flags.share_gpus, "Allow several ranks on a GPU, to check correctness");
  auto* host = add.values("--host", "A:N,B:N", flags.host, "Hosts, with or without rank counts");
  add.value("--hostfile", "FILE", flags.hostfile, "The same from a file")->excludes(host);
  add.value("--ranks-per-node", "N", flags.ranks_per_node, "At most N ranks on each host");
  add.value("--launcher", "NAME", flags.launcher, "mpirun (default) or srun");
  add.values("--mpirun-arg", "ARG", flags.mpirun_arg, "Pass this on to mpirun or srun");
  add.value("--timeout", "SECONDS", flags.timeout, "For one launch (none)");
  add.value("--hang-timeout,-T", "SECONDS", flags.hang_timeout, "Without progress (120)");
  add.flag("--fail-fast", flags.fail_fast, "Stop at the first bad row");
}

void add_output_flags(CLI::App& command, RunFlags& flags) {
  FlagGroup add(command, "Output");
  add.value("--json,-J,--output_file", "FILE", flags.json, "Keep the results here as they arrive");
  add.flag("--resume", flags.resume, "Run only what that file lacks");
  add.flag("--dry-run", flags.dry_run, "Show the cases, kernels and commands");
  add.value("--format", "NAME", flags.format,
            "table, markdown, csv, nccl-tests or google-benchmark");
  add.value("--columns", "LIST", flags.columns, "The figures to show: median,busbw,max_error");
  add.value("--statistic", "NAME", flags.statistic, "min, median (default) or mean");
  add.value("--quantiles", "LIST", flags.quantiles, "Further quantiles: 0.9,0.99");
  add.flag("--verbose", flags.verbose, "Show what the ranks print");
}

void add_nccl_tests_flags(CLI::App& command, NcclTestsFlags& flags) {
  FlagGroup add(command, "As in nccl-tests");
  add.value("-b,--minbytes", "SIZE", flags.min_bytes, "The first size");
  add.value("-e,--maxbytes", "SIZE", flags.max_bytes, "The last size");
  add.value("-f,--stepfactor", "N", flags.step_factor, "Multiply the size by N");
  add.value("-i,--stepbytes", "SIZE", flags.step_bytes, "Or add this to it");
  add.value("-d,--datatype", "TYPE", flags.datatype, "--set dtype=TYPE");
  add.value("-o,--op", "OP", flags.op, "--set op=OP");
  add.value("-r,--root", "RANK", flags.root, "--set root=RANK");
  add.value("-c,--check", "0|1", flags.check, "0 is --no-check");
  add.value("-g,--ngpus", "N", flags.gpus, "--num-gpu N; inside a job, 1 means all ranks");
  add.value("-t,--nthreads", "1", flags.threads, "Only 1");
  add.value("-G,--cudagraph", "N", flags.graph_launches, "--samples N; 0 is --mode eager");
  for (const ForeignFlag& foreign : foreign_nccl_tests_flags()) {
    const auto refuse = [foreign](const std::string&) {
      throw Error("{} of nccl-tests is not taken: {}", foreign.names, foreign.our_way);
    };
    command.add_option_function<std::string>(foreign.names, refuse)->group("");
  }
}

int parse_and_run(const std::vector<std::string>& words,
                  const std::vector<std::string>& default_benchmarks, EnclosingJob* enclosing) {
  int status = exit_status::ok;
  CLI::App app("Benchmarks collectives and kernels across world sizes.",
               fs::path(words.front()).filename());
  app.set_version_flag("--version", "ranksweep " RANKSWEEP_VERSION);
  app.require_subcommand(0, 1);

  RunFlags flags{.selection = {.default_benchmarks = default_benchmarks}};
  CLI::App& run = *app.add_subcommand("run", "Run a sweep");
  add_selection_flags(run, flags.selection);
  add_method_flags(run, flags);
  add_job_flags(run, flags);
  add_output_flags(run, flags);
  add_nccl_tests_flags(run, flags.nccl_tests);
  run.callback([&] {
    RunOptions options =
        validate(flags, enclosing ? std::optional(enclosing->size()) : std::nullopt);
    options.command = words;
    status = run_sweep(options, enclosing);
  });

  app.add_subcommand("list", "Show the benchmarks, their variants and axes")
      ->callback(list_benchmarks);

  Flag& cache_dir = flags.selection.cache_dir;
  CLI::App& doctor = *app.add_subcommand("doctor", "Say what is installed, and what is missing");
  FlagGroup(doctor, "Options").value("--cache-dir", "DIR", cache_dir, cache_dir_help);
  FlagGroup(doctor, "Options")
      .value("--nccl-lib", "PATH", flags.nccl_lib, "The NCCL library to try");
  doctor.callback(
      [&] { status = run_doctor(cache_directory(cache_dir), flags.nccl_lib.value_or("")); });

  Flags architectures;
  CLI::App& precompile = *app.add_subcommand("precompile", "Fill the kernel cache");
  add_selection_flags(precompile, flags.selection);
  FlagGroup(precompile, "Options")
      .values("--arch", "LIST", architectures, "sm_90, say; needs no GPU");
  precompile.callback([&] { status = precompile_only(validate(flags.selection), architectures); });

  std::string action;
  CLI::App& cache = *app.add_subcommand("cache", "Show or empty the kernel cache");
  cache.add_option("action", action)->required()->check(CLI::IsMember({"info", "clear"}));
  FlagGroup(cache, "Options").value("--cache-dir", "DIR", cache_dir, cache_dir_help);
  cache.callback(
      [&] { (action == "clear" ? clear_cache : show_cache)(cache_directory(cache_dir)); });

  add_analysis_commands(app, status);

  try {
    app.parse(std::vector<std::string>(words.rbegin(), words.rend() - 1));
  } catch (const CLI::Success& asked) {
    return app.exit(asked);
  } catch (const CLI::ParseError& error) {
    throw Error("{}; see --help", error.what());
  }
  if (!app.get_subcommands().empty()) return status;
  std::cerr << app.help();
  return exit_status::refused;
}

int dispatch(const std::vector<std::string>& words, const std::vector<std::string>& defaults) {
  const std::string command = words.size() > 1 ? words[1] : "";
  if (command == guardian_command) return guard({words.begin() + 2, words.end()});
  if (command == worker_command) return work({words.begin() + 2, words.end()});

  const std::optional<RankInfo> info = command == "run" ? enclosing_rank_info() : std::nullopt;
  if (!info) return parse_and_run(words, defaults, nullptr);
  yield_if_oversubscribed();
  if (info->rank != 0) {
    serve_jobs([] { return std::nullopt; });
    return exit_status::ok;
  }
  // Before anything can go wrong: the other ranks are waiting in MPI_Init for this one.
  EnclosingJob enclosing(info->size);
  return parse_and_run(words, defaults, &enclosing);
}

}  // namespace

int run_command_line(int argc, char** argv, const std::vector<std::string>& default_benchmarks) {
  try {
    const int status = dispatch({argv, argv + argc}, default_benchmarks);
    if (!std::cout.flush()) throw Error("cannot write to standard output");
    return status;
  } catch (const std::exception& error) {
    fmt::print(stderr, "ranksweep: {}\n", error.what());
    return exit_status::refused;
  }
}

}  // namespace ranksweep
