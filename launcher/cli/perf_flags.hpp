#pragma once

#include "launcher/cli/nccl_tests_flags.hpp"
#include "launcher/perf/perf_command.hpp"

// The command line of all_reduce_perf and its siblings.
namespace ranksweep {

/// Whether `path` ends in the name of one of nccl-tests' programs.
bool is_perf_program(std::string_view path);
/// The flags of nccl-tests that the programs take at any value.
std::span<const Flag> perf_flags();
/// The flags of `run` that they take too.
std::vector<Flag> own_perf_flags();

/// `words` start with the program's name.
PerfCommand perf_command_from(const std::vector<std::string>& words, const TypedFlags& typed,
                              std::optional<int> enclosing_job_size);

}  // namespace ranksweep
