#include "launcher/cli/completion.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>
#include <CLI/CLI.hpp>

#include "analysis/groups.hpp"
#include "analysis/text.hpp"
#include "analysis/tune/exports.hpp"
#include "core/nccl_programs.hpp"
#include "worker/api/registry.hpp"

namespace ranksweep {
namespace {

using Words = std::vector<std::string>;

/// Both shells read this function. {0} is the prefix of the functions' names.
constexpr std::string_view lookup_function = R"sh(
# Sets `choices` and `paths`, given the command, the flag before the cursor and the word at it.
{0}_lookup() {{
  case "$1 $2" in
{1}    *) case "$1 $3" in
{2}    esac ;;
  esac
}}
)sh";

constexpr std::string_view bash_function = R"sh(
{0}_complete() {{
  local at=$COMP_CWORD word=$2 flag=$3 command= choices=() paths= choice i
  [[ $at == 1 || ${{COMP_WORDS[1]}} == -* ]] || command=${{COMP_WORDS[1]}}
  for ((i = 2; i < at; i++)); do [[ "$command ${{COMP_WORDS[i]}}" != 'ab --' ]] || command=run; done
  # Bash splits --flag=value and --flag label=path at the equals sign.
  [[ ${{COMP_WORDS[at]}} != = ]] || ((at++))
  if [[ ${{COMP_WORDS[at - 1]}} == = ]]; then flag=${{COMP_WORDS[at - 2]}}; fi
  if [[ ${{COMP_WORDS[at - 1]}} == = && $flag != -* ]]; then
    {0}_lookup "$command" "${{COMP_WORDS[at - 3]}}" "$word"
    choices=()
  else
    {0}_lookup "$command" "$flag" "$word"
  fi
  COMPREPLY=()
  for choice in "${{choices[@]}}"; do
    [[ $choice == "${{word##*,}}"* ]] || continue
    printf -v choice %q "$choice"
    COMPREPLY+=("${{word%"${{word##*,}}"}}$choice")
  done
  [[ ${{COMPREPLY[0]-}} != *= ]] || compopt -o nospace
  case $paths in
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
  esac
}}

complete -F {0}_complete {1}
)sh";

constexpr std::string_view zsh_function = R"sh(
{0}_complete() {{
  local flag=$words[CURRENT-1] command= paths=
  local -a choices
  [[ $CURRENT == 2 || $words[2] == -* ]] || command=$words[2]
  [[ $command == ab ]] && (($words[(i)--] < CURRENT)) && command=run
  compset -P 1 '--*=' && flag=${{IPREFIX%=}}
  {0}_lookup "$command" "$flag" "$PREFIX"
  compset -P 1 '*=' && choices=()
  (($#choices)) && compset -P '*,'
  compadd -- ${{choices:#*=}} || compadd -S '' -- ${{(M)choices:#*=}} || case $paths in
    files) _files ;;
    folders) _files -/ ;;
    *) return 1 ;;
  esac
}}

compdef {0}_complete {1}
# From a folder of fpath, this file is loaded by the first completion, which it must also answer.
[[ $zsh_eval_context[-1] != loadautofunc ]] || {0}_complete
)sh";

/// The values that are too many for --help to list. Some are the names of this program's own
/// benchmarks.
std::set<std::string> unlisted_choices(const std::string& argument) {
  std::set<std::string> names;
  if (argument == "--collective")
    names = {Names<Collective>::all.begin(), Names<Collective>::all.end()};
  if (argument == "--export") {
    for (const std::string_view kind : Names<ExportKind>::all)
      names.insert(std::string(kind) + "=");
  }
  for (const BenchmarkDefinition& benchmark : benchmarks()) {
    if (argument == "BENCHMARK") names.insert(benchmark.name);
    if (argument == "--set") {
      for (const Axis& axis : benchmark.axes) names.insert(axis.name + "=");
    }
    if (argument != "--variant") continue;
    for (const Variant& variant : benchmark.variants) {
      names.insert({variant_name(variant, Backend::cuda), variant_name(variant, Backend::host)});
    }
  }
  return names;
}

/// The shell's statements that offer these words.
std::string offer(const Words& choices) { return "choices=(" + shell_quoted(choices) + ")"; }

/// The statements that offer what the name of an option's value stands for: see `Flag::value_name`.
std::string offer_values(const CLI::Option& option) {
  const std::string value = option.get_type_name();
  const std::set<std::string> unlisted = unlisted_choices(option.get_name());
  const std::string choices =
      offer(value.find('|') != std::string::npos ? split(value, '|')
                                                 : Words(unlisted.begin(), unlisted.end()));
  if (value.ends_with("DIR")) return choices + " paths=folders";
  return value.ends_with("FILE") || value.ends_with("PATH") ? choices + " paths=files" : choices;
}

/// The branches of a `case`: for each statement, the patterns that lead to it.
using Branches = Groups<Words>;

std::string branch_lines(const Branches& branches, int indent) {
  std::string lines;
  for (const auto& [statement, patterns] : branches)
    lines += fmt::format("{:{}}{}) {} ;;\n", "", indent, join(patterns, " | "), statement);
  return lines;
}

struct Lookup {
  Branches values_of_flags;
  Branches flags;
  Branches operands;

  /// `pattern` matches the name of the command.
  void add(const std::string& pattern, const CLI::App& command) {
    Words all_names;
    for (const CLI::Option* option : command.get_options()) {
      if (option->get_positional()) {
        operands[offer_values(*option)].push_back(pattern + "' '*");
        continue;
      }
      const bool is_hidden = option->get_group().empty();
      if (is_hidden) continue;
      Words names;
      for (const std::string& name : option->get_snames()) names.push_back("-" + name);
      for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
      for (const std::string& name : names) {
        all_names.push_back(name);
        if (option->get_items_expected_max() > 0)
          values_of_flags[offer_values(*option)].push_back(fmt::format("{}' {}'", pattern, name));
      }
    }
    flags[offer(all_names)].push_back(pattern + "' -'*");
  }
};

}  // namespace

std::string completion_script(Shell shell, const CLI::App& app, const CLI::App& perf) {
  Lookup lookup;
  Words commands;
  lookup.add("", app);
  lookup.add("*_perf", perf);
  for (const CLI::App* command : app.get_subcommands({})) {
    commands.push_back(command->get_name());
    lookup.add(command->get_name(), *command);
  }
  for (const BenchmarkDefinition& benchmark : benchmarks()) {
    if (shape_of_program(benchmark.name)) commands.push_back(benchmark.name + "_perf");
  }
  lookup.operands[offer(commands)].emplace_back("' '*");

  const std::string& program = app.get_name();
  std::string prefix = "_" + program;
  std::ranges::replace_if(
      prefix, [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  const bool is_zsh = shell == Shell::zsh;
  return (is_zsh ? "#compdef " + printable(program) : "# Completion for bash.") + '\n' +
         fmt::format(lookup_function, prefix, branch_lines(lookup.values_of_flags, 4),
                     branch_lines(lookup.flags, 6) + branch_lines(lookup.operands, 6)) +
         fmt::format(fmt::runtime(is_zsh ? zsh_function : bash_function), prefix,
                     shell_quoted({program}));
}

}  // namespace ranksweep
