#pragma once

#include <array>

#include "launcher/command_files.hpp"

// `compare` and `ab`, with their options as they were typed. Each returns the exit status.
namespace ranksweep {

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

int run_compare(const CompareOptions& options);
int run_ab(const AbOptions& options);

}  // namespace ranksweep
