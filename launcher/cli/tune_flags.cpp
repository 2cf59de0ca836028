#include "launcher/cli/command_flags.hpp"

#include <algorithm>

#include "core/errors.hpp"
#include "launcher/cli/settings.hpp"

namespace ranksweep {

std::span<const Flag> tune_flags() {
  static const Flag flags[]{
      export_flag,
      {"--axis", "NAME", "The axis whose ranges the rules cover (default: bytes)"},
      {"--max-rules", "N", "The most rules in one table (default: 5)"},
      {"--time-budget", "SECONDS", "Try fewer candidates, to finish in about this time"},
      format_flag(false),
      {"--html", "FILE", "Write an HTML report of the rules and the measured curves",
       Flag::refused}};
  return flags;
}

bool tune_takes(const Flag& flag) {
  constexpr auto left_out =
      name_list("--no-check", "-c", "--busy", "--stats", "--fail-fast", "--retry", "--format",
                "--columns", "--statistic", "--quantiles", "--min-busbw", "--wrap");
  return std::ranges::count(left_out, flag.name()) == 0;
}

TuneOptions tune_options_from(const RunFlags& flags) {
  const TypedFlags& typed = flags.typed;
  const Renderer render = parse_renderer(typed.text("--format"));
  RunOptions run = run_options_from(flags, std::nullopt);
  if (!typed.has("--launches") && !typed.has("-N")) run.spec.launches = 3;
  run.spec.settings = recorded_settings(run.spec);
  TuneOptions options{.spec = std::move(run.spec),
                      .json = run.json,
                      .html = typed.text("--html"),
                      .render = render,
                      .resume = run.resume,
                      .dry_run = run.dry_run,
                      .axis = typed.text("--axis").value_or(""),
                      .most_rules = typed.value_or("--max-rules", "5").count(1, 1000)};
  Selection& selection = options.spec.selection;
  if (!selection.variable_axes.empty())
    throw Error("tune takes one value for each --env: a variable cannot change with the size");
  if (options.spec.min_bandwidths.of_mean)
    throw Error("tune checks no minimum bandwidth; unset {}", min_bandwidth_variable);
  if (options.dry_run &&
      (options.json || options.html || typed.has("--export") || typed.has("--format")))
    throw Error(
        "--dry-run lists the candidates, and writes nothing for --json, --html, --format or "
        "--export");
  if (const auto budget = typed.find("--time-budget")) options.budget_seconds = budget->seconds();
  for (const std::string& text : typed.all("--export"))
    options.exports.push_back(Export::parse(text));

  selection.tunables = TunableRange::all;
  // A rule carries no warning, so naming an unsafe algorithm makes no difference.
  selection.skips_unsafe_algorithms = true;
  if (std::ranges::any_of(options.exports, is_for_library, &Export::kind)) {
    for (SelectedBenchmark& benchmark : selection.benchmarks) {
      if (!benchmark.variants) benchmark.variants = std::vector{VariantId{library_variant}};
    }
    if (selection.algorithms.empty()) selection.algorithms = {"all"};
  }
  return options;
}

}  // namespace ranksweep
