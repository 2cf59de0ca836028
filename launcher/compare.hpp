#pragma once

#include <array>

#include "analysis/compare/comparison.hpp"
#include "launcher/ab/ab.hpp"
#include "launcher/output/command_files.hpp"

// `compare` and `ab`. Each returns the exit status.
namespace ranksweep {

/// What `compare` and `ab` share.
struct CompareOptions {
  Criteria criteria;
  Renderer render = render_terminal;
  OptionalText json;
  OptionalText html;
};

int run_compare(const std::array<std::string, 2>& files, const LogHints& hints,
                const CompareOptions& options);
int run_ab(const AbPlan& plan, const CompareOptions& options);

}  // namespace ranksweep
