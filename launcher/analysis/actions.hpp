#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

// The subcommands, with their options as they were typed. Each returns the exit status.
namespace ranksweep {

using OptionalText = std::optional<std::string>;

struct HintOptions {
  OptionalText collective;
  OptionalText num_gpu;
};

/// What `compare` and `ab` share.
struct GateOptions {
  std::string threshold = "5";
  bool no_stats = false;
  bool strict = false;
  std::string format = "table";
  OptionalText json;
  OptionalText html;
};

struct CompareOptions {
  std::array<std::string, 2> files;
  HintOptions hints;
  GateOptions gate;
};

struct AbOptions {
  std::array<std::string, 2> executables;
  std::vector<std::string> run_arguments;
  std::string launches = "10";
  GateOptions gate;
};

struct ImportOptions {
  std::string log;
  HintOptions hints;
  std::string json;
};

struct ReportOptions {
  std::vector<std::string> files;
  HintOptions hints;
  OptionalText format;
  OptionalText html;
};

int run_compare(const CompareOptions& options);
int run_ab(const AbOptions& options);
int run_import(const ImportOptions& options);
int run_report(const ReportOptions& options);

}  // namespace ranksweep
