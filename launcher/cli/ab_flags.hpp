#pragma once

#include <span>

#include "launcher/ab/ab.hpp"
#include "launcher/cli/flag.hpp"

namespace ranksweep {

/// Besides those of `compare`.
std::span<const Flag> ab_flags();
/// Cuts what follows the -- off a command line of `ab`. CLI11 would end the subcommand there.
std::vector<std::string> take_run_arguments(std::vector<std::string>& words);
AbPlan ab_plan_from(const TypedFlags& typed, std::vector<std::string> operands,
                    const std::vector<std::string>& run_arguments);

}  // namespace ranksweep
