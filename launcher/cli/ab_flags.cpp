#include "launcher/cli/ab_flags.hpp"

#include <wordexp.h>

#include <algorithm>

#include "core/errors.hpp"

namespace ranksweep {
namespace {

/// As a shell would split them, but without running a command.
std::vector<std::string> words_in(const FlagValue& value) {
  wordexp_t expanded{};
  if (wordexp(value.text.c_str(), &expanded, WRDE_NOCMD | WRDE_UNDEF) != 0)
    value.refuse("arguments of run, quoted as in a shell");
  std::vector<std::string> words(expanded.we_wordv, expanded.we_wordv + expanded.we_wordc);
  wordfree(&expanded);
  return words;
}

std::string default_label(const AbSide& side) {
  for (std::size_t i = 0; i + 1 < side.arguments.size(); ++i) {
    if (side.arguments[i] != "--kernel-dir" && side.arguments[i] != "--nccl-lib") continue;
    if (std::string label = LabelledPath::parse(side.arguments[i + 1]).label; !label.empty())
      return label;
  }
  const std::string arguments =
      shell_quoted(SecretValues(all_variables(), {}).hide_in(side.arguments));
  const std::string label(trim(side.executable + " " + arguments));
  return label.empty() ? "this build" : label;
}

}  // namespace

std::span<const Flag> ab_flags() {
  static constexpr Flag flags[]{{"--old", "'RUN_ARGS'", "For the old side alone"},
                                {"--new", "'RUN_ARGS'", "For the new side alone"},
                                {"--labels", "OLD,NEW", "What to call the sides"},
                                {"--launches", "N", "For each side (default 10)"}};
  return flags;
}

std::vector<std::string> take_run_arguments(std::vector<std::string>& words) {
  const auto dashes = std::ranges::find(words, "--");
  if (words.size() < 2 || words[1] != "ab" || dashes == words.end()) return {};
  std::vector<std::string> arguments(dashes + 1, words.end());
  words.erase(dashes, words.end());
  return arguments;
}

AbPlan ab_plan_from(const TypedFlags& typed, std::vector<std::string> operands,
                    const std::vector<std::string>& run_arguments) {
  const bool has_sides = typed.has("--old") || typed.has("--new");
  const bool names_builds = !operands.empty() || !has_sides;
  const bool has_one_build = has_sides && operands.size() == 1;
  std::ranges::copy(run_arguments, std::back_inserter(operands));
  if (has_one_build ||
      (names_builds && (operands.size() < 2 || operands[0].empty() || operands[1].empty())))
    throw Error("ab needs two executables, or --old or --new; the arguments of run follow --");

  AbPlan plan{.launches =
                  static_cast<int>(typed.value_or("--launches", "10").whole_number(1, 1000))};
  const std::optional<FlagValue> labels = typed.find("--labels");
  const std::vector<std::string> names =
      labels ? split(labels->text, ',') : std::vector<std::string>(2);
  if (labels && (names.size() != 2 || std::ranges::count(names, "") > 0))
    labels->refuse("two names, as in main,mine");
  for (const std::size_t i : {0U, 1U}) {
    AbSide& side = plan.sides.at(i);
    if (names_builds) side.executable = operands[i];
    side.arguments = words_in(typed.value_or(i == 0 ? "--old" : "--new", ""));
    side.label = labels ? names[i] : default_label(side);
  }
  plan.run_arguments.assign(operands.begin() + (names_builds ? 2 : 0), operands.end());
  return plan;
}

}  // namespace ranksweep
