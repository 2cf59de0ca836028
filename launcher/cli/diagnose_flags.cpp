#include "launcher/cli/command_flags.hpp"

#include "core/errors.hpp"
#include "core/process.hpp"
#include "launcher/cli/flags.hpp"
#include "launcher/cli/settings.hpp"
#include "launcher/jobs/hosts.hpp"

namespace ranksweep {
namespace {

[[noreturn]] void refuse_minimum_variable() {
  throw Error("diagnose takes its minimum from --min-busbw; unset {}", min_bandwidth_variable);
}

/// The flags of `run` that hold for each sweep of a live diagnosis.
std::vector<Flag> flags_for_sweeps() {
  Flag hang_timeout = flag_of_setting("--hang-timeout");
  hang_timeout.help = "Fail a test after this long without progress (default: 30)";
  Flag env = selection_flag::env;
  env.help = "Set a variable on all ranks";
  return {selection_flag::backend,
          selection_flag::cache_dir,
          env,
          flag_of_setting("--launcher"),
          flag_of_setting("--mpirun-arg"),
          flag_of_setting("--nccl-lib"),
          hang_timeout};
}

LiveOptions live_options_from(const TypedFlags& typed) {
  RunFlags flags;
  flags.typed.add(selection_flag::full, "");
  LiveOptions live{.is_short = typed.has("--ci"),
                   .wants_all_pairs = typed.has("--all-pairs"),
                   .resume = typed.has("--resume")};
  for (const char* name : {"--host", "--hostfile", "--ranks-per-node"}) {
    for (const std::string& text : typed.all(name)) flags.typed.add(flag_of_setting(name), text);
  }
  for (const Flag& flag : flags_for_sweeps()) {
    for (const std::string& text : typed.all(flag.name())) {
      flags.typed.add(flag, text);
      flags.words.push_back(flag.name() + "=" + text);
    }
  }
  if (!typed.has("--hang-timeout")) {
    flags.typed.add(flag_of_setting("--hang-timeout"), "30");
    flags.words.emplace_back("--hang-timeout=30");
  }
  const SweepSpec& spec = live.spec = run_options_from(flags, std::nullopt).spec;
  if (!spec.selection.variable_axes.empty()) throw Error("diagnose takes one value for each --env");
  if (spec.selection.split)
    throw Error("diagnose makes its own groups; unset NCCL_TESTS_SPLIT and its mask");
  if (spec.min_bandwidths.of_mean) refuse_minimum_variable();
  return live;
}

Renderer diagnosis_renderer(const TypedFlags& typed) {
  constexpr auto names = name_list("table", "markdown", "prometheus");
  const std::string name(
      names.at(index_of_name("format", typed.text("--format").value_or("table"), names)));
  return name == "prometheus" ? nullptr : parse_renderer(name);
}

void read_fleet_flags(const TypedFlags& typed, DiagnoseOptions& options) {
  try {
    for (const HostSlots& host : parse_host_lists(typed.all("--expect"))) {
      if (host.slots > 1 && join(typed.all("--expect")).find(':') != std::string::npos)
        throw Error("--expect takes names alone, without numbers of ranks");
      options.criteria.expected_hosts.push_back(host.name);
    }
  } catch (const Error& error) {
    throw Error("{}", replace_all(error.what(), "--host; valid: NAME or NAME:RANKS",
                                  "--expect; valid: names such as a,b or node[01-16]"));
  }
  if (typed.has("--expect") && options.criteria.expected_hosts.empty())
    throw Error("--expect names no host");
  if (const auto path = typed.text("--baseline")) {
    HintUse unused;
    const AnyInput input = open_input(*path, {}, unused);
    if (!std::holds_alternative<JsonFile>(input))
      throw Error("{} is no diagnosis; --baseline takes the file that `diagnose --json` writes",
                  *path);
    options.criteria.baseline = diagnosis_from(std::get<JsonFile>(input));
    options.other_inputs.push_back(*path);
  }
  if (const auto path = typed.text("--host-map")) {
    options.host_map = HostMap(read_file(*path), *path);
    options.other_inputs.push_back(*path);
  }
}

}  // namespace

std::vector<Flag> diagnose_flags() {
  return {
      {"--threshold", "PERCENT",
       "A host is slow if it is this far below the healthy level (default: 15)", Flag::refused},
      {"--min-busbw", "LIST",
       "The GB/s that a collective must reach at its largest size: 400, or 1M=50,1G=400 by range "
       "of sizes",
       Flag::adds_up},
      {"--expect", "HOSTS", "Hosts that need a verdict, such as node[01-16]", Flag::adds_up},
      {"--baseline", "FILE", "Say what has changed since this earlier diagnosis", Flag::refused},
      {"--host-map", "FILE", "The node of each pod, in lines of POD NODE", Flag::refused},
      {"--format", "table|markdown|prometheus", "How to print the diagnosis (default: table)"},
      {"--json", "FILE", "Write the findings, and what a live run measures", Flag::refused},
      {"--html", "FILE", "Write a page with the hosts and the matrix of pairs", Flag::refused}};
}

std::vector<Flag> live_diagnose_flags() {
  std::vector<Flag> flags{
      flag_of_setting("--host"),
      flag_of_setting("--hostfile"),
      flag_of_setting("--ranks-per-node"),
      {"--all-pairs", nullptr, "Test every pair, which finds a lone bad link"},
      {"--ci", nullptr, "Use small sizes, for a quick trial or a slow network"},
      {"--resume", nullptr, "Go on with the run in --json FILE, or the last such run"}};
  std::ranges::copy(flags_for_sweeps(), std::back_inserter(flags));
  return flags;
}

DiagnoseOptions diagnose_options_from(const TypedFlags& typed, std::vector<std::string> files,
                                      const LogHints& hints) {
  if (!trim(variable(min_bandwidth_variable).value_or("")).empty()) refuse_minimum_variable();
  DiagnoseOptions options;
  options.files = std::move(files);
  options.hints = hints;
  options.criteria.threshold = typed.value_or("--threshold", "15").percentage() / 100;
  options.render = diagnosis_renderer(typed);
  options.json = typed.text("--json");
  options.html = typed.text("--html");
  read_fleet_flags(typed, options);
  for (const std::string& min_bandwidths : typed.all("--min-busbw"))
    options.criteria.min_bandwidths.add(min_bandwidths);
  if (options.files.empty()) {
    if (hints.collective || hints.world_size)
      throw Error("--collective and --num-gpu are for logs; a live run takes --ranks-per-node");
    options.live = live_options_from(typed);
    return options;
  }
  for (const Flag& flag : live_diagnose_flags()) {
    if (typed.has(flag.name()))
      throw Error("{} is for a live run, but files were given: {}", flag.name(),
                  options.files.front());
  }
  return options;
}

}  // namespace ranksweep
