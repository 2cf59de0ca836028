#include "core/errors.hpp"
#include "launcher/cli/flags.hpp"
#include "launcher/jobs/hosts.hpp"

namespace ranksweep {
namespace {

std::optional<std::size_t> count_flag(std::string_view name, const Flag& flag, std::int64_t least,
                                      std::int64_t most) {
  if (!flag) return std::nullopt;
  return static_cast<std::size_t>(whole_number(name, *flag, least, most));
}

/// A number above 0, with or without its unit.
std::optional<double> amount_flag(std::string_view name, const Flag& flag, char unit, double most) {
  if (!flag) return std::nullopt;
  std::string_view text = trim(*flag);
  if (text.ends_with(unit)) text.remove_suffix(1);
  const auto amount = parse_real(text);
  if (amount && *amount > 0 && *amount <= most) return amount;
  throw Error("bad value '{}' for {}; valid: {} above 0, up to {:.0f}", *flag, name,
              unit == '%' ? "a percentage" : "seconds", most);
}

std::optional<double> seconds_flag(std::string_view name, const Flag& flag) {
  return amount_flag(name, flag, 's', 1e7);
}

Method method_of(const RunFlags& flags) {
  const bool ci = flags.selection.uses_ci_range();
  return {.mode = parse_name<Mode>(flags.mode.value_or("graph")),
          .cache = parse_name<CacheState>(flags.cache.value_or("cold")),
          .seed = count_flag("--seed", flags.seed, 0, INT64_MAX).value_or(0),
          .precision = amount_flag("--precision", flags.precision, '%', 100).value_or(1) / 100,
          .max_seconds =
              seconds_flag("--max-time", ci ? flags.max_time.value_or("0.05") : flags.max_time),
          .min_samples = ci ? 6U : 10U,
          .max_batch = ci ? 16U : 256U,
          .samples = count_flag("--samples", flags.samples, 1, 1'000'000),
          .batch = count_flag("--batch", flags.batch, 1, 100'000),
          .warmup = count_flag("--warmup", flags.warmup, 0, 1'000'000),
          .check = !flags.no_check,
          .output_statistics = flags.stats,
          .busy_time = flags.busy};
}

SummaryOptions figures_of(const RunFlags& flags) {
  constexpr auto statistics = name_list("min", "median", "mean");
  SummaryOptions figures{std::string(
      statistics[index_of_name("statistic", flags.statistic.value_or("median"), statistics)])};
  for (const std::string& item : flags.quantiles ? list_items(*flags.quantiles) : Flags{}) {
    const auto fraction = parse_real(item);
    if (!fraction || *fraction < 0 || *fraction > 1) {
      throw Error("bad value '{}' for --quantiles; valid: fractions from 0 to 1, as 0.5,0.99",
                  item);
    }
    figures.quantiles.push_back(*fraction);
  }
  return figures;
}

JobOptions job_of(const RunFlags& flags) {
  JobOptions job{.launcher = parse_name<MpiLauncher>(flags.launcher.value_or("mpirun")),
                 .hosts = parse_host_lists(flags.host),
                 .share_gpus = flags.share_gpus,
                 .timeout_seconds = seconds_flag("--timeout", flags.timeout),
                 .verbose = flags.verbose};
  job.hang_seconds = seconds_flag("--hang-timeout", flags.hang_timeout).value_or(job.hang_seconds);
  if (flags.hostfile) job.hosts = parse_hostfile(read_file(*flags.hostfile), *flags.hostfile);
  if (flags.ranks_per_node) {
    job.ranks_per_host = whole_number("--ranks-per-node", *flags.ranks_per_node, 1, max_world_size);
  }
  for (const std::string& argument : flags.mpirun_arg) {
    // "--mca btl tcp" is three arguments, and a value with a space in it is one.
    for (const std::string& word :
         argument.starts_with('-') ? split(argument, ' ') : Flags{argument}) {
      if (word == ":") throw Error("--mpirun-arg cannot be ':', which starts a second program");
      if (!word.empty()) job.launcher_arguments.push_back(word);
    }
  }
  if (flags.nccl_lib) {
    if (!fs::is_regular_file(*flags.nccl_lib))
      throw Error("--nccl-lib '{}' is no file", *flags.nccl_lib);
    job.nccl_library = fs::absolute(*flags.nccl_lib);
  }
  return job;
}

void refuse_what_needs_a_launch(const RunFlags& flags, const RunOptions& options) {
  const Variables& variables = options.selection.variables;
  const bool sets_early_variable = std::ranges::any_of(variables, [](const auto& entry) {
    return entry.first.starts_with("OMPI_") || entry.first.starts_with("LD_");
  });
  const std::pair<bool, const char*> options_used[]{
      {options.launches > 1, "--launches"},
      {!options.selection.variable_axes.empty(), "--env with several values"},
      {sets_early_variable, "--env for MPI or the loader"},
      {!options.job.hosts.empty(), flags.hostfile ? "--hostfile" : "--host"},
      {flags.ranks_per_node.has_value(), "--ranks-per-node"},
      {!flags.mpirun_arg.empty(), "--mpirun-arg"},
      {flags.launcher.has_value(), "--launcher"}};
  for (const auto& [used, name] : options_used) {
    if (!used) continue;
    throw Error(
        "{} needs new processes, which cannot be started from inside a job; run ranksweep "
        "without mpirun or srun in front",
        name);
  }
}

}  // namespace

std::int64_t whole_number(std::string_view flag, const std::string& text, std::int64_t least,
                          std::int64_t most) {
  const auto number = parse_integer(text);
  if (number && *number >= least && *number <= most) return *number;
  throw Error("bad value '{}' for {}; valid: whole numbers from {} to {}", text, flag, least, most);
}

RunOptions validate(RunFlags flags, std::optional<int> enclosing_job_size) {
  const ReportStyle report = parse_report_style(flags.format, flags.columns);
  if (report.format == Format::nccl_tests)
    flags.selection.set_where_possible.emplace_back("placement=all");
  translate_nccl_tests_flags(flags, enclosing_job_size);

  RunOptions options{.selection = validate(flags.selection),
                     .job = job_of(flags),
                     .method = method_of(flags),
                     .figures = figures_of(flags),
                     .launches = count_flag("--launches", flags.launches, 1, 10'000).value_or(1),
                     .fail_fast = flags.fail_fast,
                     .json = flags.json,
                     .resume = flags.resume,
                     .dry_run = flags.dry_run,
                     .report = report};
  if (options.resume && !options.json) throw Error("--resume needs the --json FILE to go on with");
  if (options.json) require_replaceable(*options.json);
  if (enclosing_job_size) refuse_what_needs_a_launch(flags, options);
  return options;
}

}  // namespace ranksweep
