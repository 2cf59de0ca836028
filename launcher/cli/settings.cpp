#include "launcher/cli/settings.hpp"

#include "core/errors.hpp"
#include "launcher/jobs/hosts.hpp"

namespace ranksweep {
namespace {

using Options = RunOptions;
using Typed = const FlagValue&;

const Recorded<SweepSpec> not_recorded{nullptr, nullptr};

void read_statistic(Options& options, Typed value) {
  constexpr auto statistics = name_list("min", "median", "mean");
  options.spec.summary.statistic = statistics[index_of_name("statistic", value.text, statistics)];
}

void read_quantiles(Options& options, Typed value) {
  for (const std::string& item : list_items(value.text)) {
    const auto fraction = parse_real(item);
    if (!fraction || *fraction < 0 || *fraction > 1)
      FlagValue{value.flag, item}.refuse("fractions from 0 to 1, as 0.5,0.99");
    options.spec.summary.quantiles.push_back(*fraction);
  }
}

std::string quantiles_text(const SweepSpec& spec) {
  std::vector<std::string> names;
  std::ranges::transform(spec.summary.quantiles, std::back_inserter(names), quantile_name);
  return join(names, ",");
}

void read_nccl_library(Options& options, Typed value) {
  if (!fs::is_regular_file(value.text)) throw Error("--nccl-lib '{}' is not a file", value.text);
  options.spec.job.nccl_library = fs::absolute(value.text);
}

std::string nccl_library_text(const SweepSpec& spec) {
  return spec.job.nccl_library.empty() ? "" : path_with_digest(spec.job.nccl_library);
}

/// Without the names: a resumed job may get other nodes.
std::string slots_text(const SweepSpec& spec) {
  std::vector<std::string> counts;
  for (const HostSlots& host : spec.job.hosts) counts.push_back(text_of(host.slots));
  return join(counts, "").empty() ? "" : join(counts, ",");
}

void read_launcher_argument(Options& options, Typed value) {
  // "--mca btl tcp" is three arguments, and a value with a space in it is one.
  for (const std::string& word :
       value.text.starts_with('-') ? split(value.text, ' ') : std::vector{value.text}) {
    if (word == ":") throw Error("--mpirun-arg cannot be ':', which starts a second program");
    if (!word.empty()) options.spec.job.launcher_arguments.push_back(word);
  }
}

/// "-x NAME" is recorded with the value that it hands on, unless that might be a secret.
std::string launcher_arguments_text(const SweepSpec& spec) {
  std::vector<std::string> words = spec.job.launcher_arguments;
  for (std::size_t i = 1; i < words.size(); ++i) {
    const auto value = words[i - 1] == "-x" ? variable(words[i].c_str()) : std::nullopt;
    if (value && (bears_on_results(words[i]) || value->size() < shortest_secret))
      words[i] += "=" + *value;
  }
  return shell_quoted(without_secrets(std::move(words)));
}

void read_wrapper(Options& options, Typed value) {
  options.spec.job.wrapper = trim(value.text);
  if (options.spec.job.wrapper.empty()) value.refuse("a command, such as 'nsys profile -o rank%r'");
}

std::vector<RunSetting> measuring_settings() {
  std::vector<RunSetting> all{
      {{"--launches", "N",
        "Repeat each row N times, each in a new job (default: 3 to 6, or 1 with --ci)"},
       [](Options& o, Typed value) { o.spec.launches = value.count(1, 10'000); },
       {"launches", [](const SweepSpec& s) {
          if (s.spread != Spread::launches) return std::to_string(s.launches);
          return fmt::format("{} to {}", s.least_repeats(), s.most_repeats());
        }}}};
  for (const Setting<Method>& setting : method_settings()) {
    all.push_back({setting.flag,
                   [setting](Options& o, Typed value) { setting.read(o.spec.method, value); },
                   {setting.recording.name,
                    [setting](const SweepSpec& s) { return setting.recording.text(s.method); }}});
  }
  return all;
}

// clang-format off
const std::vector<RunSetting> job_settings{
    {{"--split", "RULE",
      "Split the ranks into groups that run at the same time, such as 'MOD 8' (rails) or 'DIV "
      "8' (hosts)",
      Flag::refused},
     [](Options& o, Typed value) { o.spec.selection.split = Split::parse(value.text); },
     {"split", [](const SweepSpec& s) { return s.selection.split ? s.selection.split->text() : ""; }}},
    {{"--nccl-lib", "[LABEL=]PATH",
      "The NCCL library to load. With a label, it becomes an additional variant",
      Flag::refused, true},
     read_nccl_library,
     {"nccl_lib", nccl_library_text}},
    {{"--share-gpus", nullptr, "Allow several ranks on a GPU, to check correctness"},
     [](Options& o, Typed) { o.spec.job.share_gpus = true; },
     {"share_gpus", [](const SweepSpec& s) { return on_or_absent(s.job.share_gpus); }}},
    {{"--host", "A:N,B:N",
      "The hosts to run on, each with an optional number of ranks",
      Flag::joins},
     [](Options& o, Typed value) { o.spec.job.hosts = parse_host_lists({value.text}); },
     {"slots", slots_text}},
    {{"--hostfile", "FILE", "Read the hosts from this file"},
     [](Options& o, Typed path) {
        o.spec.job.hostfile = path.text;
        o.spec.job.hosts = parse_hostfile(read_file(path.text), path.text); },
     {"slots", slots_text}},
    {{"--ranks-per-node", "N", "Put at most N ranks on each host"},
     [](Options& o, Typed value) { o.spec.job.ranks_per_host = value.whole_number(1, max_world_size); },
     {"ranks_per_node", [](const SweepSpec& s) { return text_of(s.job.ranks_per_host); }}},
    {{"--launcher", choices_of<MpiLauncher>(),
      "The program that starts each job (default: mpirun)"},
     [](Options& o, Typed value) { o.spec.job.launcher = parse_name<MpiLauncher>(value.text); },
     {"launcher", [](const SweepSpec& s) {
        return std::string(s.job.launcher == MpiLauncher::srun ? "srun" : ""); }}},
    {{"--mpirun-arg", "ARG", "Pass this argument to mpirun or srun", Flag::adds_up},
     read_launcher_argument,
     {"mpirun_arg", launcher_arguments_text}},
    {{"--wrap", "COMMAND", "Run each rank under a profiler or debugger; %r is the rank"},
     read_wrapper,
     {"wrap", [](const SweepSpec& s) { return s.job.wrapper; }}},
    {{"--timeout", "SECONDS", "Stop a job that runs longer than this (default: no limit)"},
     [](Options& o, Typed value) { o.spec.job.timeout_seconds = value.seconds(); },
     not_recorded},
    {{"--hang-timeout,-T", "SECONDS",
      "Stop a job that makes no progress for this long (default: 120)"},
     [](Options& o, Typed value) { o.spec.job.hang_seconds = value.seconds(); },
     not_recorded},
    {{"--fail-fast", nullptr, "Stop at the first row that is wrong, fails or times out"},
     [](Options& o, Typed) { o.spec.on_failure = OnFailure::stop; },
     not_recorded}};

const std::vector<RunSetting> output_settings{
    {{"--json,-J,--output_file", "FILE",
      "Save the results to this file as they arrive, or with - to standard output"},
     [](Options& o, Typed value) { o.json = value.text; },
     not_recorded},
    {{"--resume", nullptr,
      "Run only the rows that are missing from the --json file, or from the last run of this "
      "sweep"},
     [](Options& o, Typed) { o.resume = true; },
     not_recorded},
    {{"--retry", nullptr,
      "Resume, and also rerun the cases that have a wrong, failed or timed-out row"},
     [](Options& o, Typed) { o.resume = o.retry = true; },
     not_recorded},
    {{"--dry-run", nullptr, "Show the rows, kernels and commands, and run nothing"},
     [](Options& o, Typed) { o.dry_run = true; },
     not_recorded},
    {format_flag(true),
     [](Options& o, Typed value) { o.report.format = parse_report_style(value.text, {}).format; },
     not_recorded},
    {{"--columns", "LIST", "The columns to show, such as median,busbw,max_error"},
     [](Options& o, Typed value) {
        o.report = parse_report_style(std::string(name_of(o.report.format)), value.text); },
     not_recorded},
    {{"--statistic", "min|median|mean",
      "The latency that tables show and that rates are based on (default: median)"},
     read_statistic,
     {"statistic", [](const SweepSpec& s) { return s.summary.statistic; }}},
    {{"--quantiles", "LIST", "Also report these latency quantiles, such as 0.9,0.99"},
     read_quantiles,
     {"quantiles", quantiles_text}},
    {{"--min-busbw", "LIST",
      "Fail below this bus bandwidth in GB/s: 400 for all sizes, or 1M=50,1G=400 from those "
      "sizes up",
      Flag::adds_up},
     [](Options& o, Typed value) { o.spec.min_bandwidths.add(value.text); },
     not_recorded},
    {{"--verbose", nullptr, "Show what the ranks print"},
     [](Options& o, Typed) { o.spec.job.verbose = true; },
     not_recorded}};
// clang-format on

const SettingGroup all_groups[]{{"How to measure", measuring_settings(), true},
                                {"Ranks", job_settings, true},
                                {"Output", output_settings, false}};

}  // namespace

std::span<const SettingGroup> setting_groups() { return all_groups; }

Flag flag_of_setting(std::string_view name) {
  for (const SettingGroup& group : all_groups) {
    for (const RunSetting& setting : group.settings) {
      Flag flag = setting.flag;
      if (std::exchange(flag.takes_labels, false))
        flag = {flag.names, "PATH", "The NCCL library to load", flag.repeat};
      if (flag.name() == name) return flag;
    }
  }
  throw Error("there is no setting {}", name);
}

TextByName recorded_settings(const SweepSpec& spec) {
  // The flags that choose what to run are recorded as the rows, but for what --ci and --env add.
  TextByName recorded{{"max_batch", std::to_string(spec.method.max_batch)}};
  for (const auto& [name, value] : spec.selection.variables) recorded["env " + name] = value;
  for (const SettingGroup& group : all_groups) {
    for (const auto& [flag, read, recording] : group.settings) {
      std::string text = recording.text ? recording.text(spec) : "";
      if (!text.empty()) recorded[recording.name] = std::move(text);
    }
  }
  return recorded;
}

}  // namespace ranksweep
