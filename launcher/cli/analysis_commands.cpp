#include "launcher/cli/analysis_commands.hpp"

#include <memory>

#include <CLI/CLI.hpp>

#include "launcher/compare.hpp"
#include "launcher/report.hpp"

namespace ranksweep {
namespace {

/// The options live as long as the callback that holds them.
template <typename Options>
Options& bind_action(CLI::App& command, int (*action)(const Options&), int& status) {
  const auto options = std::make_shared<Options>();
  command.callback([options, action, &status] { status = action(*options); });
  return *options;
}

void add_text(CLI::App& command, const std::string& name, const std::string& value_name,
              OptionalText& text, const std::string& help) {
  const auto keep = [&text](const std::string& value) { text = value; };
  command.add_option_function<std::string>(name, keep, help)->type_name(value_name);
}

void add_hint_options(CLI::App& command, HintOptions& hints) {
  add_text(command, "--collective", "NAME", hints.collective,
           "What a log measured, where it does not say");
  add_text(command, "--num-gpu,--num-gpus", "N", hints.num_gpu,
           "How many ranks a log had, where it does not say");
}

void add_gate_options(CLI::App& command, GateOptions& gate) {
  command.add_option("--threshold", gate.threshold, "The smallest change that matters (default 5)")
      ->type_name("PERCENT");
  command.add_flag("--no-stats", gate.no_stats, "Judge by the threshold alone");
  command.add_flag("--strict", gate.strict, "Fail for an inconclusive row too");
  command.add_option("--format", gate.format, "table (default) or markdown")->type_name("FORMAT");
  add_text(command, "--json", "FILE", gate.json, "Write the changes and verdicts");
  add_text(command, "--html", "FILE", gate.html, "Draw the changes with their intervals");
}

void add_compare_command(CLI::App& app, int& status) {
  CLI::App& command = *app.add_subcommand("compare", "Say whether results got worse");
  CompareOptions& options = bind_action(command, run_compare, status);
  command.add_option("BEFORE", options.files[0], "A result file or a log")->required();
  command.add_option("AFTER", options.files[1], "The same, after the change")->required();
  add_gate_options(command, options.gate);
  add_hint_options(command, options.hints);
}

void add_ab_command(CLI::App& app, int& status) {
  CLI::App& command = *app.add_subcommand("ab", "Launch two builds in turn, and compare them");
  AbOptions& options = bind_action(command, run_ab, status);
  command.add_option("OLD_EXE", options.executables[0], "The build before the change")->required();
  command.add_option("NEW_EXE", options.executables[1], "The build after it")->required();
  command.add_option("RUN_ARGS", options.run_arguments, "After --: the arguments of run");
  command.add_option("--launches", options.launches, "For each build (default 10)")->type_name("N");
  add_gate_options(command, options.gate);
}

void add_import_command(CLI::App& app, int& status) {
  CLI::App& command =
      *app.add_subcommand("import", "Make a result file of a nccl-tests or OSU log");
  ImportOptions& options = bind_action(command, run_import, status);
  command.add_option("LOG", options.log, "The log, as text or as nccl-tests' JSON")->required();
  command.add_option("--json", options.json, "The result file to write")
      ->type_name("FILE")
      ->required();
  add_hint_options(command, options.hints);
}

void add_report_command(CLI::App& app, int& status) {
  CLI::App& command =
      *app.add_subcommand("report", "Draw results, or print them in another format");
  ReportOptions& options = bind_action(command, run_report, status);
  command.add_option("FILE", options.files, "Result files or logs")->required();
  add_text(command, "--html", "FILE", options.html, "Write one page, with the files overlaid");
  add_text(command, "--format", "FORMAT", options.format,
           "table (default), markdown, csv, nccl-tests or google-benchmark");
  add_text(command, "--columns", "LIST", options.columns,
           "The figures to show: median,busbw,max_error");
  add_hint_options(command, options.hints);
}

}  // namespace

void add_analysis_commands(CLI::App& app, int& status) {
  add_compare_command(app, status);
  add_ab_command(app, status);
  add_import_command(app, status);
  add_report_command(app, status);
}

}  // namespace ranksweep
