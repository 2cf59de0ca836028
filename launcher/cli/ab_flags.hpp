#pragma once

#include <span>

#include "launcher/ab/ab.hpp"
#include "launcher/cli/flags.hpp"

namespace ranksweep {

/// The flags that `ab` has besides those of `compare`.
std::span<const Flag> ab_flags();
/// Cuts what follows the -- off a command line of `ab`. CLI11 would end the subcommand there.
Arguments take_run_arguments(Arguments& words);
/// `flags` are those of `ab` itself. Pairs the sides if they are this program, and differ only as
/// builds can.
AbPlan ab_plan_from(const RunFlags& flags, Arguments operands, const Arguments& run_arguments);

}  // namespace ranksweep
