#pragma once

#include "launcher/output/command_files.hpp"

// `import` and `report`. Each returns the exit status.
namespace ranksweep {

struct ReportOptions {
  std::vector<std::string> files;
  LogHints hints;
  OptionalText format;
  OptionalText columns;
  OptionalText html;
  std::vector<std::string> exports;
};

int run_import(const std::vector<std::string>& paths, const LogHints& hints,
               const std::string& json);
int run_report(const ReportOptions& options);

}  // namespace ranksweep
