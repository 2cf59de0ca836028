#pragma once

#include <array>

#include "analysis/compare/comparison.hpp"
#include "launcher/ab/ab.hpp"
#include "launcher/command_files.hpp"

// `compare` and `ab`. Each returns the exit status.
namespace ranksweep {

/// What `compare` and `ab` share.
struct GateOptions {
  Criteria criteria;
  bool markdown = false;
  OptionalText json;
  OptionalText html;
};

int run_compare(const std::array<std::string, 2>& files, const LogHints& hints,
                const GateOptions& options);
int run_ab(AbPlan plan, const GateOptions& options);

}  // namespace ranksweep
