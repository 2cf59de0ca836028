#include "launcher/cli/tune_flags.hpp"

#include <algorithm>

#include "core/errors.hpp"

namespace ranksweep {

std::span<const Flag> tune_flags() {
  static constexpr Flag flags[]{
      export_flag,
      {"--axis", "NAME", "The axis that the rules divide (bytes)"},
      {"--max-rules", "N", "For each table (5)"},
      {"--time-budget", "SECONDS", "Try fewer candidates so as to end about then"}};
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
  TuneOptions options{.run = run_options_from(flags, std::nullopt),
                      .axis = typed.text("--axis").value_or(""),
                      .most_rules = typed.value_or("--max-rules", "5").count(1, 1000)};
  if (!typed.has("--launches") && !typed.has("-N")) options.run.launches = 3;
  if (!options.run.selection.variable_axes.empty())
    throw Error("tune takes one value for each --env: a variable cannot change with the size");
  if (options.run.floors.of_mean)
    throw Error("tune holds nothing to {}; unset it", mean_floor_variable);
  if (options.run.dry_run && (options.run.json || typed.has("--export")))
    throw Error("--dry-run lists the candidates, and has nothing for --json or --export");
  if (const auto budget = typed.find("--time-budget")) options.budget_seconds = budget->seconds();
  for (const std::string& text : typed.all("--export"))
    options.exports.push_back(Export::parse(text));
  return options;
}

}  // namespace ranksweep
