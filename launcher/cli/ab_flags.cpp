#include "launcher/cli/command_flags.hpp"

#include <wordexp.h>

#include <algorithm>

#include "core/errors.hpp"
#include "core/program.hpp"
#include "launcher/cli/settings.hpp"
#include "launcher/jobs/enclosing_job.hpp"
#include "launcher/jobs/hosts.hpp"

namespace ranksweep {
namespace {

/// Launches settle a difference better than long cases do, since times vary from job to job.
constexpr double paired_case_seconds = 0.2;
constexpr const char* unpaired_algorithm =
    "--algorithm for one side needs sides that can be paired; here, use --env";

/// What the command line says of one side.
struct Side {
  /// Empty for this program.
  std::string executable;
  Arguments arguments;
  RunFlags flags = {};

  bool is_this_program() const {
    std::error_code absent;
    return executable.empty() ||
           (this_program().words.empty() &&
            fs::equivalent(find_program(executable).value_or(""), own_executable(), absent));
  }
};

/// As a shell would split them, but without running a command.
Arguments words_in(const FlagValue& value) {
  wordexp_t expanded{};
  if (wordexp(value.text.c_str(), &expanded, WRDE_NOCMD | WRDE_UNDEF) != 0)
    value.refuse("arguments of run, quoted as in a shell");
  Arguments words(expanded.we_wordv, expanded.we_wordv + expanded.we_wordc);
  wordfree(&expanded);
  return words;
}

/// The tables of the launches are never shown, so the flags that shape their output would have no
/// effect.
void refuse_what_ab_cannot_honour(const TypedFlags& typed) {
  constexpr const char* for_ab = "ab takes {} itself: put it before the --";
  constexpr const char* afresh = "{} makes no sense for ab, which measures every launch afresh";
  constexpr const char* for_tables = "{} makes no sense for ab, which prints changes";
  constexpr const char* no_minimum =
      "ab judges changes, and checks no minimum bandwidth; `run` takes {}";
  static const std::map<std::string, const char*> reasons{
      {"--json", for_ab},
      {"--launches", for_ab},
      {"--format", for_ab},
      {"--html", for_ab},
      {"--threshold", for_ab},
      {"--no-stats", for_ab},
      {"--strict", for_ab},
      {"--resume", afresh},
      {"--retry", afresh},
      {"--dry-run", afresh},
      {"--columns", for_tables},
      {"--quantiles", for_tables},
      {"--stats", for_tables},
      {"--statistic", "{} makes no sense for ab, which compares medians"},
      {"--min-busbw", no_minimum}};
  for (const auto& [flag, text] : typed.given()) {
    const std::string name = flag.name() == "-N" ? "--launches" : flag.name();
    if (reasons.contains(name)) throw Error(fmt::runtime(reasons.at(name)), name);
    if (text.starts_with(min_bandwidth_variable)) throw Error(no_minimum, min_bandwidth_variable);
  }
}

std::string default_label(const Side& side, const SecretValues& secrets) {
  for (const auto& [flag, text] : side.flags.typed.given()) {
    if (std::string label = LabelledPath::parse(text).label; flag.takes_labels && !label.empty())
      return label;
  }
  const std::string label(
      trim(side.executable + " " + shell_quoted(secrets.hide_in(side.arguments))));
  return label.empty() ? "this build" : label;
}

/// The outputs of `ab` that lie in a side's --kernel-dir, and whose names are those of no report.
/// Only the side's own process knows which files it reads there.
Arguments kernel_sources_in(const TypedFlags& side, const TypedFlags& ab) {
  Arguments sources;
  for (const auto& [flag, text] : side.given()) {
    if (flag.name() != "--kernel-dir") continue;
    for (const fs::path output : {ab.text("--json").value_or(""), ab.text("--html").value_or("")}) {
      const bool is_inside =
          !output.empty() && *fs::proximate(output, LabelledPath::parse(text).path).begin() != "..";
      if (is_inside && output.extension() != ".json" && output.extension() != ".html")
        sources.push_back(output);
    }
  }
  return sources;
}

bool chooses_build(const Flag& flag) { return flag.takes_labels || flag.name() == "--algorithm"; }

Build build_of(const Side& side, const char* label) {
  Build build{label};
  for (const auto& [flag, text] : side.flags.typed.given()) {
    if (chooses_build(flag)) add_to_build(build, flag.name(), LabelledPath::parse(text).path);
  }
  return build;
}

/// The side's benchmarks, and those of its flags that choose no build.
Arguments apart_from_build(const Side& side) {
  Arguments words = side.flags.benchmarks;
  for (const auto& [flag, text] : side.flags.typed.given()) {
    if (!chooses_build(flag)) words.push_back(flag.name() + "=" + text);
  }
  return words;
}

bool can_be_paired(const std::array<Side, 2>& sides) {
  const auto& [before, after] = sides;
  // A build against itself is asked for to see the noise between launches.
  if (!before.executable.empty() && before.arguments.empty() && after.arguments.empty())
    return false;
  return before.is_this_program() && after.is_this_program() &&
         apart_from_build(before) == apart_from_build(after);
}

/// The sweep of the shared flags and the side's, with or without those that choose its build.
SweepSpec sweep_of(RunFlags flags, const Side& side, bool with_build) {
  std::ranges::copy(side.flags.benchmarks, std::back_inserter(flags.benchmarks));
  for (const auto& [flag, text] : side.flags.typed.given()) {
    if (with_build || !chooses_build(flag)) flags.typed.add(flag, text);
  }
  return run_options_from(flags, std::nullopt).spec;
}

void refuse_other_builds(const Selection& selection) {
  if (selection.builds.size() > 1 || !selection.algorithms.empty())
    throw Error("ab compares only its two sides: put labels and --algorithm in --old or --new");
  for (const VariantId& id :
       selection.benchmarks.front().variants.value_or(std::vector<VariantId>{})) {
    if (!id.label.empty())
      throw Error("--variant {} has a label, but ab compares only --old and --new", id.text());
  }
}

/// Two NCCLs in a process share one network plugin, which may serve only the first.
bool needs_own_processes(const std::vector<Build>& builds, const JobOptions& job) {
  const auto has_library = [](const Build& build) { return !build.library.path.empty(); };
  return std::ranges::any_of(builds, has_library) &&
         (job.hosts.empty() ? slurm_hosts() : job.hosts).size() > 1;
}

/// The sweep that has the build's folders and NCCL as its own.
SweepSpec with_own_build(SweepSpec spec, const Build& build) {
  if (!build.library.algorithm.empty()) throw Error(unpaired_algorithm);
  std::vector<fs::path>& directories = spec.selection.kernel_directories;
  directories.insert(directories.begin(), build.kernel_directories.begin(),
                     build.kernel_directories.end());
  if (!build.library.path.empty()) spec.job.nccl_library = build.library.path;
  spec.settings = recorded_settings(spec);
  return spec;
}

Arguments command_of(const std::string& executable) {
  if (!executable.ends_with(".py")) {
    if (find_program(executable)) return {executable};
    throw Error("cannot run {}: no such executable (one in this directory needs ./)", executable);
  }
  if (!fs::is_regular_file(executable)) throw Error("cannot run {}: no such file", executable);
  return {variable("RANKSWEEP_PYTHON").value_or("python3"), executable};
}

std::variant<SweepSpec, Arguments> separate_sweep(RunFlags shared, const Arguments& run_arguments,
                                                  const Side& side) {
  // It would add rows beside the library's, and those would be compared unchanged.
  if (side.flags.typed.has("--algorithm")) throw Error(unpaired_algorithm);
  Arguments words =
      side.is_this_program() ? Arguments{shared.words.front()} : command_of(side.executable);
  words.emplace_back("run");
  words.insert(words.end(), run_arguments.begin(), run_arguments.end());
  words.insert(words.end(), side.arguments.begin(), side.arguments.end());
  if (!side.is_this_program()) {
    words.insert(words.end(), {"--launches", "1"});
    return words;
  }
  shared.words = std::move(words);
  return sweep_of(std::move(shared), side, true);
}

std::variant<PairedSides, SeparateSides> arrange(const RunFlags& shared,
                                                 const Arguments& run_arguments,
                                                 const std::array<Side, 2>& sides,
                                                 std::size_t launches) {
  // Filled in afterwards: GCC 12 destroys a nested aggregate twice if a later initialiser throws.
  SeparateSides separate{.launches = launches};
  if (!can_be_paired(sides)) {
    for (const std::size_t i : {0U, 1U})
      separate.sweeps.at(i) = separate_sweep(shared, run_arguments, sides.at(i));
    return separate;
  }
  const std::vector builds{build_of(sides[0], "old"), build_of(sides[1], "new")};
  SweepSpec spec = sweep_of(shared, sides[0], false);
  refuse_other_builds(spec.selection);
  if (needs_own_processes(builds, spec.job)) {
    Console().note("across hosts, each NCCL is measured in separate jobs");
    for (const std::size_t i : {0U, 1U}) separate.sweeps.at(i) = with_own_build(spec, builds.at(i));
    return separate;
  }
  spec.selection.builds = builds;
  spec.launches = launches;
  spec.order = VariantOrder::alternating;
  spec.method.max_seconds = spec.method.max_seconds.value_or(paired_case_seconds);
  spec.settings = recorded_settings(spec);
  return spec;
}

}  // namespace

std::span<const Flag> ab_flags() {
  static constexpr Flag flags[]{
      {"--old", "'RUN_ARGS'", "Arguments of run for the old side only"},
      {"--new", "'RUN_ARGS'", "Arguments of run for the new side only"},
      {"--labels", "OLD,NEW", "Names for the two sides in the report"},
      {"--launches", "N", "Independent repetitions of each side (default: 10)"}};
  return flags;
}

Arguments take_run_arguments(Arguments& words) {
  const auto dashes = std::ranges::find(words, "--");
  if (words.size() < 2 || words[1] != "ab" || dashes == words.end()) return {};
  Arguments arguments(dashes + 1, words.end());
  words.erase(dashes, words.end());
  return arguments;
}

AbPlan ab_plan_from(const RunFlags& flags, Arguments operands, const Arguments& run_arguments) {
  refuse_inside_job("ab");
  if (!trim(variable(min_bandwidth_variable).value_or("")).empty())
    throw Error("ab checks no minimum bandwidth; unset {}", min_bandwidth_variable);
  const TypedFlags& typed = flags.typed;
  const bool has_sides = typed.has("--old") || typed.has("--new");
  const bool names_executables = !operands.empty() || !has_sides;
  const bool has_one_executable = has_sides && operands.size() == 1;
  std::ranges::copy(run_arguments, std::back_inserter(operands));
  if (has_one_executable ||
      (names_executables && (operands.size() < 2 || operands[0].empty() || operands[1].empty())))
    throw Error("ab needs two executables, or --old or --new; the arguments of run follow --");
  const std::size_t launches = typed.value_or("--launches", "10").count(1, 1000);
  const Arguments for_both(operands.begin() + (names_executables ? 2 : 0), operands.end());
  std::array sides{
      Side{names_executables ? operands[0] : "", words_in(typed.value_or("--old", ""))},
      Side{names_executables ? operands[1] : "", words_in(typed.value_or("--new", ""))}};

  AbPlan plan;
  Arguments all_words;
  bool is_verbose = false;
  // Another executable may have flags that this one lacks, and may take any word for a file.
  const auto parse = [&](const Arguments& words, bool is_for_this_program) {
    RunFlags parsed = parse_run_arguments(words, is_for_this_program);
    refuse_what_ab_cannot_honour(parsed.typed);
    is_verbose = is_verbose || parsed.typed.has("--verbose");
    for (const std::string& word : words) plan.inputs.push_back(word.substr(word.rfind('=') + 1));
    std::ranges::copy(words, std::back_inserter(all_words));
    std::ranges::copy(kernel_sources_in(parsed.typed, typed), std::back_inserter(plan.inputs));
    return parsed;
  };
  RunFlags shared = parse(for_both, std::ranges::any_of(sides, &Side::is_this_program));
  shared.words = flags.words;
  shared.default_benchmarks = flags.default_benchmarks;
  for (Side& side : sides) {
    side.flags = parse(side.arguments, side.is_this_program());
    plan.inputs.insert(plan.inputs.end(),
                       {side.executable, find_program(side.executable).value_or("")});
  }

  const SecretValues secrets(all_variables(), all_words);
  plan.labels = {default_label(sides[0], secrets), default_label(sides[1], secrets)};
  if (const std::optional<FlagValue> labels = typed.find("--labels")) {
    const std::vector<std::string> names = split(labels->text, ',');
    if (names.size() != 2 || std::ranges::count(names, "") > 0)
      labels->refuse("two names, as in main,mine");
    plan.labels = {names[0], names[1]};
  }
  plan.sides = arrange(shared, for_both, sides, launches);
  if (is_verbose && !plan.is_paired())
    throw Error("--verbose needs sides that can be paired; to see what one side prints, use `run`");
  return plan;
}

}  // namespace ranksweep
