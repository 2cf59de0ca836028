#pragma once

#include <span>

#include "launcher/cli/flags.hpp"
#include "launcher/tune/tune.hpp"

namespace ranksweep {

constexpr Flag export_flag{"--export", "KIND=FILE",
                           "The rules as python, cpp, open-mpi or nccl-plugin", Flag::adds_up};

/// Those that `tune` has besides the flags of `run`.
std::span<const Flag> tune_flags();
/// Whether `tune` has that flag of `run`.
bool tune_takes(const Flag& flag);
TuneOptions tune_options_from(const RunFlags& flags);

}  // namespace ranksweep
