#include "launcher/analysis/commands.hpp"

#include <iostream>

#include <CLI/CLI.hpp>

#include "core/errors.hpp"
#include "core/results_file.hpp"
#include "launcher/report/formats.hpp"

namespace ranksweep {

void add_analysis_commands(CLI::App& app, int& status) {
  struct Options {
    std::string file;
    std::string format = "table";
  };
  const auto options = std::make_shared<Options>();
  CLI::App& command = *app.add_subcommand("report", "Show a result file in another format");
  command.add_option("FILE", options->file, "A result file")->required();
  command.add_option("--format", options->format,
                     "table, markdown, csv, nccl-tests or google-benchmark");
  command.callback([options, &status] {
    write_report(std::cout, load_results(options->file), parse_name<Format>(options->format));
    status = exit_status::ok;
  });
}

}  // namespace ranksweep
