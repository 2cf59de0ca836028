#pragma once

#include "launcher/cli/nccl_tests_flags.hpp"

// The command line of all_reduce_perf and its siblings, validated.
namespace ranksweep {

class EnclosingJob;

struct PerfCommand {
  /// "all_reduce_perf_mpi"
  std::string program;
  Collective shape;
  /// With one world size, the library's variant and every type.
  RunOptions options;
  NcclParameters parameters;
  std::vector<DataType> types;
  /// Empty where the program prints none.
  std::vector<Op> ops;
  /// Absent for every root.
  std::optional<int> root;
  /// 0 is without end.
  std::size_t cycles = 1;
  bool starts_in_parallel = false;
  std::optional<std::string> json;
  /// What differs from nccl-tests.
  std::vector<std::string> notes;

  int ranks() const { return options.selection.world_sizes.front(); }
};

/// Whether `path` ends in the name of one of nccl-tests' programs.
bool is_perf_program(std::string_view path);
/// Those of nccl-tests that it takes at any value.
std::span<const Flag> perf_flags();
/// Those of `run` that it takes too.
std::vector<Flag> own_perf_flags();

/// `words` start with the program's name.
PerfCommand perf_command_from(const std::vector<std::string>& words, const TypedFlags& typed,
                              std::optional<int> enclosing_job_size);
/// Returns the exit status.
int run_perf(const PerfCommand& command, EnclosingJob* enclosing);

}  // namespace ranksweep
