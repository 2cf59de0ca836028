#include "launcher/cli/settings.hpp"

#include "core/errors.hpp"
#include "launcher/jobs/hosts.hpp"

namespace ranksweep {
namespace {

using Options = RunOptions;
using Typed = const FlagValue&;

constexpr Recorded bears_on_no_figure{nullptr, nullptr};

template <typename Number>
std::string text_of(const std::optional<Number>& number) {
  return number ? fmt::format("{}", *number) : "";
}

std::string on_or_absent(bool is_on) { return is_on ? "on" : ""; }

void read_statistic(Options& options, Typed value) {
  constexpr auto statistics = name_list("min", "median", "mean");
  options.figures.statistic = statistics[index_of_name("statistic", value.text, statistics)];
}

void read_quantiles(Options& options, Typed value) {
  for (const std::string& item : list_items(value.text)) {
    const auto fraction = parse_real(item);
    if (!fraction || *fraction < 0 || *fraction > 1)
      FlagValue{value.flag, item}.refuse("fractions from 0 to 1, as 0.5,0.99");
    options.figures.quantiles.push_back(*fraction);
  }
}

std::string quantiles_text(const Options& options) {
  std::vector<std::string> names;
  std::ranges::transform(options.figures.quantiles, std::back_inserter(names), quantile_name);
  return join(names, ",");
}

void read_nccl_library(Options& options, Typed value) {
  if (!fs::is_regular_file(value.text)) throw Error("--nccl-lib '{}' is no file", value.text);
  options.job.nccl_library = fs::absolute(value.text);
}

std::string nccl_library_text(const Options& options) {
  return options.job.nccl_library.empty() ? "" : path_with_digest(options.job.nccl_library);
}

/// Without the names: a resumed job may get other nodes.
std::string slots_text(const Options& options) {
  std::vector<std::string> counts;
  for (const HostSlots& host : options.job.hosts) counts.push_back(text_of(host.slots));
  return join(counts, "").empty() ? "" : join(counts, ",");
}

void read_launcher_argument(Options& options, Typed value) {
  // "--mca btl tcp" is three arguments, and a value with a space in it is one.
  for (const std::string& word :
       value.text.starts_with('-') ? split(value.text, ' ') : std::vector{value.text}) {
    if (word == ":") throw Error("--mpirun-arg cannot be ':', which starts a second program");
    if (!word.empty()) options.job.launcher_arguments.push_back(word);
  }
}

/// "-x NAME" is recorded with the value that it hands on, unless that might be a secret.
std::string launcher_arguments_text(const Options& options) {
  std::vector<std::string> words = options.job.launcher_arguments;
  for (std::size_t i = 1; i < words.size(); ++i) {
    const auto value = words[i - 1] == "-x" ? variable(words[i].c_str()) : std::nullopt;
    if (value && (bears_on_results(words[i]) || value->size() < shortest_secret))
      words[i] += "=" + *value;
  }
  return shell_quoted(without_secrets(std::move(words)));
}

void read_wrapper(Options& options, Typed value) {
  options.job.wrapper = trim(value.text);
  if (options.job.wrapper.empty()) value.refuse("a command, such as 'nsys profile -o rank%r'");
}

// A setting that older result files lack is recorded only where it is not the default, so that
// they compare as equal.
// clang-format off
constexpr Setting method_settings[]{
    {{"--mode", "MODE", "graph (default), eager or sync"},
     [](Options& o, Typed value) { o.method.mode = parse_name<Mode>(value.text); },
     {"mode", [](const Options& o) { return std::string(name_of(o.method.mode)); }}},
    {{"--cache", "STATE", "cold (default) or warm"},
     [](Options& o, Typed value) { o.method.cache = parse_name<CacheState>(value.text); },
     {"cache", [](const Options& o) { return std::string(name_of(o.method.cache)); }}},
    {{"--seed", "N", "For the inputs (0)"},
     [](Options& o, Typed value) { o.method.seed = value.count(0, INT64_MAX); },
     {"seed", [](const Options& o) { return std::to_string(o.method.seed); }}},
    {{"--launches", "N", "Go round the world sizes N times (1)"},
     [](Options& o, Typed value) { o.launches = value.count(1, 10'000); },
     {"launches", [](const Options& o) { return std::to_string(o.launches); }}},
    {{"--precision", "PERCENT", "Sample until this precise (1)"},
     [](Options& o, Typed value) { o.method.precision = value.percentage() / 100; },
     {"precision", [](const Options& o) { return fmt::format("{:g}", o.method.precision * 100); }}},
    {{"--max-time", "SECONDS", "Or until a case took this long (0.5)"},
     [](Options& o, Typed value) { o.method.max_seconds = value.seconds(); },
     {"max_time", [](const Options& o) { return text_of(o.method.max_seconds); }}},
    {{"--samples", "N", "Take exactly N samples"},
     [](Options& o, Typed value) { o.method.samples = value.count(1, 1'000'000); },
     {"samples", [](const Options& o) { return text_of(o.method.samples); }}},
    {{"--batch,-n,--iters", "N", "Calls in one replay"},
     [](Options& o, Typed value) { o.method.batch = value.count(1, 100'000); },
     {"batch", [](const Options& o) { return text_of(o.method.batch); }}},
    {{"--warmup,-w,--warmup_iters", "N", "Further untimed calls at the start"},
     [](Options& o, Typed value) { o.method.warmup = value.count(0, 1'000'000); },
     {"warmup", [](const Options& o) { return text_of(o.method.warmup); }}},
    {{"--average,-a", "N", "A sample is 0: rank 0's time, 1: the mean, 2: the least, 3: the most (3)"},
     [](Options& o, Typed value) { o.method.over_ranks = OverRanks(value.whole_number(0, 3)); },
     {"over_ranks", [](const Options& o) {
        const OverRanks choice = o.method.over_ranks;
        return std::string(choice == OverRanks::most ? "" : name_of(choice)); }}},
    {{"--no-check", nullptr, "Do not check the results"},
     [](Options& o, Typed) { o.method.check = false; },
     {"check", [](const Options& o) { return std::string(o.method.check ? "on" : "off"); }}},
    {{"--busy", nullptr, "Also trace the device's busy time"},
     [](Options& o, Typed) { o.method.busy_time = true; },
     {"busy", [](const Options& o) { return on_or_absent(o.method.busy_time); }}},
    {{"--stats", nullptr, "Show each output's shape, mean and deviation"},
     [](Options& o, Typed) { o.method.output_statistics = true; },
     {"stats", [](const Options& o) { return on_or_absent(o.method.output_statistics); }}}};

constexpr Setting job_settings[]{
    {{"--split", "RULE", "Run in groups at once: 'MOD 8' (rails), 'DIV 8' (hosts)", Flag::refused},
     [](Options& o, Typed value) { o.selection.split = Split::parse(value.text); },
     {"split", [](const Options& o) { return o.selection.split ? o.selection.split->text() : ""; }}},
    {{"--nccl-lib", "[LABEL=]PATH", "The NCCL to use; with a label, as a rival", Flag::refused, true},
     read_nccl_library,
     {"nccl_lib", nccl_library_text}},
    {{"--share-gpus", nullptr, "Allow several ranks on a GPU, to check correctness"},
     [](Options& o, Typed) { o.job.share_gpus = true; },
     {"share_gpus", [](const Options& o) { return on_or_absent(o.job.share_gpus); }}},
    {{"--host", "A:N,B:N", "Hosts, with or without rank counts", Flag::joins},
     [](Options& o, Typed value) { o.job.hosts = parse_host_lists({value.text}); },
     {"slots", slots_text}},
    {{"--hostfile", "FILE", "The same from a file"},
     [](Options& o, Typed path) {
        o.job.hostfile = path.text;
        o.job.hosts = parse_hostfile(read_file(path.text), path.text); },
     {"slots", slots_text}},
    {{"--ranks-per-node", "N", "At most N ranks on each host"},
     [](Options& o, Typed value) { o.job.ranks_per_host = value.whole_number(1, max_world_size); },
     {"ranks_per_node", [](const Options& o) { return text_of(o.job.ranks_per_host); }}},
    {{"--launcher", "NAME", "mpirun (default) or srun"},
     [](Options& o, Typed value) { o.job.launcher = parse_name<MpiLauncher>(value.text); },
     {"launcher", [](const Options& o) {
        return std::string(o.job.launcher == MpiLauncher::srun ? "srun" : ""); }}},
    {{"--mpirun-arg", "ARG", "Pass this on to mpirun or srun", Flag::adds_up},
     read_launcher_argument,
     {"mpirun_arg", launcher_arguments_text}},
    {{"--wrap", "COMMAND", "Run each rank under a profiler or debugger; %r is the rank"},
     read_wrapper,
     {"wrap", [](const Options& o) { return o.job.wrapper; }}},
    {{"--timeout", "SECONDS", "For one launch (none)"},
     [](Options& o, Typed value) { o.job.timeout_seconds = value.seconds(); },
     bears_on_no_figure},
    {{"--hang-timeout,-T", "SECONDS", "Without progress (120)"},
     [](Options& o, Typed value) { o.job.hang_seconds = value.seconds(); },
     bears_on_no_figure},
    {{"--fail-fast", nullptr, "Stop at the first bad row"},
     [](Options& o, Typed) { o.fail_fast = true; },
     bears_on_no_figure}};

constexpr Setting output_settings[]{
    {{"--json,-J,--output_file", "FILE", "Keep the results here as they arrive; - is stdout"},
     [](Options& o, Typed value) { o.json = value.text; },
     bears_on_no_figure},
    {{"--resume", nullptr, "Run only what that file, or the last such sweep, lacks"},
     [](Options& o, Typed) { o.resume = true; },
     bears_on_no_figure},
    {{"--retry", nullptr, "The same, and run the cases of its bad rows again"},
     [](Options& o, Typed) { o.resume = o.retry = true; },
     bears_on_no_figure},
    {{"--dry-run", nullptr, "Show the cases, kernels and commands"},
     [](Options& o, Typed) { o.dry_run = true; },
     bears_on_no_figure},
    {{"--format", "NAME", "table, markdown, csv, nccl-tests or google-benchmark"},
     [](Options& o, Typed value) { o.report->format = parse_report_style(value.text, {}).format; },
     bears_on_no_figure},
    {{"--columns", "LIST", "The figures to show: median,busbw,max_error"},
     [](Options& o, Typed value) {
        o.report = parse_report_style(std::string(name_of(o.report->format)), value.text); },
     bears_on_no_figure},
    {{"--statistic", "NAME", "min, median (default) or mean"},
     read_statistic,
     {"statistic", [](const Options& o) { return o.figures.statistic; }}},
    {{"--quantiles", "LIST", "Further quantiles: 0.9,0.99"},
     read_quantiles,
     {"quantiles", quantiles_text}},
    {{"--min-busbw", "FLOORS", "Fail below these GB/s: 400, or by size 1M=50,1G=400", Flag::adds_up},
     [](Options& o, Typed value) { o.floors.add(value.text); },
     bears_on_no_figure},
    {{"--verbose", nullptr, "Show what the ranks print"},
     [](Options& o, Typed) { o.job.verbose = true; },
     bears_on_no_figure}};
// clang-format on

constexpr SettingGroup all_groups[]{{"How to measure", method_settings, true},
                                    {"Ranks", job_settings, true},
                                    {"Output", output_settings, false}};

}  // namespace

std::span<const SettingGroup> setting_groups() { return all_groups; }

Flag flag_of_setting(std::string_view name) {
  for (const SettingGroup& group : all_groups) {
    for (const Setting& setting : group.settings) {
      Flag flag = setting.flag;
      if (std::exchange(flag.takes_labels, false)) flag.value_name = "PATH";
      if (flag.name() == name) return flag;
    }
  }
  throw Error("there is no setting {}", name);
}

TextByName recorded_settings(const RunOptions& options) {
  // The flags that choose what to run are recorded as the rows, but for what --ci and --env add.
  TextByName recorded{{"max_batch", std::to_string(options.method.max_batch)}};
  for (const auto& [name, value] : options.selection.variables) recorded["env " + name] = value;
  for (const SettingGroup& group : all_groups) {
    for (const auto& [flag, read, recording] : group.settings) {
      std::string text = recording.text != nullptr ? recording.text(options) : "";
      if (!text.empty()) recorded[recording.name] = std::move(text);
    }
  }
  return recorded;
}

}  // namespace ranksweep
