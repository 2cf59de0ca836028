#include "launcher/cli/command_flags.hpp"

#include "core/errors.hpp"
#include "launcher/cli/flags.hpp"
#include "launcher/cli/settings.hpp"

namespace ranksweep {
namespace {

/// The flags of `run` that hold for each sweep of a live diagnosis.
std::vector<Flag> flags_for_sweeps() {
  Flag hang_timeout = flag_of_setting("--hang-timeout");
  hang_timeout.help = "Without progress, a test has failed (30)";
  Flag env = selection_flag::env;
  env.help = "Set on all ranks";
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
  if (spec.selection.split || spec.min_bandwidths.of_mean)
    throw Error(
        "diagnose makes its own groups and has --min-busbw; unset NCCL_TESTS_SPLIT, its mask and "
        "{}",
        min_bandwidth_variable);
  return live;
}

}  // namespace

std::vector<Flag> diagnose_flags() {
  return {{"--threshold", "PERCENT",
           "A host is slow if it is this far below the healthy level (15)", Flag::refused},
          flag_of_setting("--min-busbw"),
          format_flag(false),
          {"--json", "FILE", "Write the findings, and what a live run measures", Flag::refused},
          {"--html", "FILE", "Draw the matrix of pairs", Flag::refused}};
}

std::vector<Flag> live_diagnose_flags() {
  std::vector<Flag> flags{
      flag_of_setting("--host"),
      flag_of_setting("--hostfile"),
      flag_of_setting("--ranks-per-node"),
      {"--all-pairs", nullptr, "Test every pair, which finds a lone bad link"},
      {"--ci", nullptr, "Small sizes: to try the set-up, or for a slow network"},
      {"--resume", nullptr, "Go on with the run in --json FILE, or the last such run"}};
  std::ranges::copy(flags_for_sweeps(), std::back_inserter(flags));
  return flags;
}

DiagnoseOptions diagnose_options_from(const TypedFlags& typed, std::vector<std::string> files,
                                      const LogHints& hints) {
  DiagnoseOptions options{.files = std::move(files),
                          .hints = hints,
                          .criteria = {typed.value_or("--threshold", "15").percentage() / 100},
                          .render = parse_renderer(typed.text("--format")),
                          .json = typed.text("--json"),
                          .html = typed.text("--html")};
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
