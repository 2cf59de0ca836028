
#include <memory>

#include "analysis/report/formats.hpp"
#include "launcher/cli/add_flag.hpp"
#include "launcher/cli/command_flags.hpp"
#include "launcher/commands.hpp"

namespace ranksweep {
namespace {

constexpr Flag hint_flags[]{
    {"--collective", "NAME", "The collective of a log that does not name it"},
    {"--num-gpu,--num-gpus", "N", "The world size of a log that does not list its ranks"}};

const Flag report_flags[]{
    {"--html", "FILE", "Write an HTML report, with all files in the same charts"},
    format_flag(true),
    {"--columns", "LIST", "The columns to show, such as median,busbw,max_error"}};

void add_flags(CLI::App& command, std::span<const Flag> flags, TypedFlags& typed) {
  for (Flag flag : flags) {
    flag.repeat = Flag::refused;
    add_flag(command, "Options", flag, typed);
  }
}

LogHints hints_from(const TypedFlags& typed) {
  LogHints hints;
  if (const auto name = typed.text("--collective"))
    hints.collective = parse_name<Collective>(*name);
  if (const auto ranks = typed.find("--num-gpu"))
    hints.world_size = ranks->whole_number(1, 1'000'000);
  return hints;
}

double threshold_from(const FlagValue& value) {
  std::string_view text = trim(value.text);
  if (text.ends_with('%')) text.remove_suffix(1);
  if (const auto threshold = parse_real(text); threshold && *threshold >= 0) return *threshold;
  value.refuse("a percentage such as 5 or 2.5");
}

CompareOptions compare_options_from(const TypedFlags& typed) {
  return {.criteria = criteria_from(typed),
          .render = parse_renderer(typed.text("--format")),
          .json = typed.text("--json"),
          .html = typed.text("--html")};
}

// Each command's operands live as long as the callback that holds them.

void add_compare_command(CLI::App& app, TypedFlags& typed, int& status) {
  CLI::App& command =
      *app.add_subcommand("compare", "Test whether results got worse between two runs");
  const auto files = std::make_shared<std::array<std::string, 2>>();
  command.add_option("BEFORE", files->front(), "The baseline: a result file or a log")
      ->required()
      ->type_name("FILE");
  command.add_option("AFTER", files->back(), "The result file or log to compare with it")
      ->required()
      ->type_name("FILE");
  add_flags(command, compare_flags(), typed);
  add_flags(command, hint_flags, typed);
  command.callback(
      [&, files] { status = run_compare(*files, hints_from(typed), compare_options_from(typed)); });
}

void add_import_command(CLI::App& app, TypedFlags& typed, int& status) {
  CLI::App& command =
      *app.add_subcommand("import", "Convert nccl-tests or OSU logs to a result file");
  const auto log = std::make_shared<std::vector<std::string>>();
  command.add_option("LOG", *log, "Logs (text or nccl-tests' JSON), or their folders")
      ->required()
      ->type_name("PATH");
  add_flag(command, "Options", {"--json", "FILE", "The result file to write", Flag::refused}, typed)
      ->required();
  add_flags(command, hint_flags, typed);
  command.callback(
      [&, log] { status = run_import(*log, hints_from(typed), typed.all("--json").at(0)); });
}

void add_report_command(CLI::App& app, TypedFlags& typed, int& status) {
  CLI::App& command =
      *app.add_subcommand("report", "Plot results, or print them in another format");
  const auto files = std::make_shared<std::vector<std::string>>();
  command
      .add_option(
          "FILE", *files,
          help_lines("Result files, logs or folders of them, or one JSON file of tune or diagnose"))
      ->required()
      ->type_name("PATH");
  add_flags(command, report_flags, typed);
  add_flag(command, "Options", export_flag, typed);
  add_flags(command, hint_flags, typed);
  command.callback([&, files] {
    status = run_report({.files = *files,
                         .hints = hints_from(typed),
                         .format = typed.text("--format"),
                         .columns = typed.text("--columns"),
                         .html = typed.text("--html"),
                         .exports = typed.all("--export")});
  });
}

void add_diagnose_command(CLI::App& app, TypedFlags& typed, int& status) {
  CLI::App& command = *app.add_subcommand("diagnose", "Find a slow or broken host, GPU or link");
  const auto files = std::make_shared<std::vector<std::string>>();
  command
      .add_option(
          "LOG_OR_FOLDER", *files,
          help_lines(
              "Logs or result files to judge. Without any, diagnose runs tests on the hosts"))
      ->type_name("PATH");
  for (const Flag& flag : diagnose_flags()) add_flag(command, "Options", flag, typed);
  add_flags(command, hint_flags, typed);
  for (const Flag& flag : live_diagnose_flags()) add_flag(command, "Live", flag, typed);
  command.callback([&, files] {
    status = run_diagnose(diagnose_options_from(typed, *files, hints_from(typed)));
  });
}

}  // namespace

Criteria criteria_from(const TypedFlags& typed) {
  return {threshold_from(typed.value_or("--threshold", "5")), typed.has("--no-stats"),
          typed.has("--strict")};
}

std::span<const Flag> compare_flags() {
  static const Flag flags[]{
      {"--threshold", "PERCENT", "The smallest change that counts as better or worse (default: 5)"},
      {"--no-stats", nullptr, "Judge by the threshold alone, with no significance test"},
      {"--strict", nullptr,
       "Also fail if a row is inconclusive, or if the sides are not comparable"},
      format_flag(false),
      {"--json", "FILE", "Write the changes and verdicts as JSON"},
      {"--html", "FILE", "Write an HTML report of the changes and their intervals"}};
  return flags;
}

void add_ab_command(CLI::App& app, RunFlags& flags, int& status, const Arguments& run_arguments) {
  CLI::App& command = *app.add_subcommand("ab", "Measure two builds or settings, and compare them");
  const auto operands = std::make_shared<std::vector<std::string>>();
  command
      .add_option(
          "OPERANDS", *operands,
          help_lines("[OLD NEW] -- RUN_ARGS. OLD and NEW are programs or Python benchmark files, "
                     "which you can leave out if you give --old or --new. RUN_ARGS go to run on "
                     "both sides"))
      ->type_name("PATH");
  add_flags(command, ab_flags(), flags.typed);
  add_flags(command, compare_flags(), flags.typed);
  command.callback([&, operands] {
    const CompareOptions options = compare_options_from(flags.typed);
    status = run_ab(ab_plan_from(flags, *operands, run_arguments), options);
  });
}

void add_analysis_commands(CLI::App& app, TypedFlags& typed, int& status) {
  add_compare_command(app, typed, status);
  add_diagnose_command(app, typed, status);
  add_import_command(app, typed, status);
  add_report_command(app, typed, status);
}

}  // namespace ranksweep
