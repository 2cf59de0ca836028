#pragma once

#include "launcher/command_files.hpp"

// `import` and `report`, with their options as they were typed. Each returns the exit status.
namespace ranksweep {

struct ImportOptions {
  std::string log;
  HintOptions hints;
  std::string json;
};

struct ReportOptions {
  std::vector<std::string> files;
  HintOptions hints;
  OptionalText format;
  OptionalText columns;
  OptionalText html;
};

int run_import(const ImportOptions& options);
int run_report(const ReportOptions& options);

}  // namespace ranksweep
