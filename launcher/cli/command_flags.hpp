#pragma once

#include <span>

#include "launcher/ab/ab.hpp"
#include "launcher/cli/nccl_tests_flags.hpp"
#include "launcher/diagnose/diagnose.hpp"
#include "launcher/perf/perf_command.hpp"
#include "launcher/tune/tune.hpp"

namespace CLI {
class App;
}

// The flags of each command other than `run`, and the options that are made of them.
namespace ranksweep {

constexpr Flag export_flag{
    "--export", "KIND=FILE",
    "Write the rules that tune chose to FILE. KIND is python, cpp, open-mpi or nccl-plugin",
    Flag::adds_up};

/// The flags that `tune` has besides those of `run`.
std::span<const Flag> tune_flags();
/// Whether `tune` has that flag of `run`.
bool tune_takes(const Flag& flag);
TuneOptions tune_options_from(const RunFlags& flags);

/// The flags that `ab` has besides those of `compare`.
std::span<const Flag> ab_flags();
/// Cuts what follows the -- off a command line of `ab`. CLI11 would end the subcommand there.
Arguments take_run_arguments(Arguments& words);
/// `flags` are those of `ab` itself. Pairs the sides if they are this program, and differ only as
/// builds can.
AbPlan ab_plan_from(const RunFlags& flags, Arguments operands, const Arguments& run_arguments);

std::vector<Flag> diagnose_flags();
/// The flags that only a live diagnosis takes.
std::vector<Flag> live_diagnose_flags();
DiagnoseOptions diagnose_options_from(const TypedFlags& typed, std::vector<std::string> files,
                                      const LogHints& hints);

/// Whether `path` ends in the name of one of nccl-tests' programs.
bool is_perf_program(std::string_view path);
/// The flags of nccl-tests that the programs take at any value.
std::span<const Flag> perf_flags();
/// The flags of `run` that the programs of nccl-tests take too.
std::vector<Flag> own_perf_flags();

/// `words` start with the program's name.
PerfCommand perf_command_from(const std::vector<std::string>& words, const TypedFlags& typed,
                              std::optional<int> enclosing_job_size);

/// Adds the subcommands that work on results. The one that is chosen runs while `app` parses, sets
/// `status`, and throws Error for bad input.
void add_analysis_commands(CLI::App& app, TypedFlags& typed, int& status);
/// Adds `ab` in the same way. `run_arguments` are the words after `--`.
void add_ab_command(CLI::App& app, RunFlags& flags, int& status, const Arguments& run_arguments);
/// The flags that `compare` and `ab` share.
std::span<const Flag> compare_flags();
Criteria criteria_from(const TypedFlags& typed);

}  // namespace ranksweep
