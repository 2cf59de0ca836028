#pragma once

#include "analysis/report/nccl_table.hpp"
#include "launcher/sweep/spec.hpp"

// What all_reduce_perf and its siblings are asked to do.
namespace ranksweep {

class EnclosingJob;

struct PerfCommand {
  /// "all_reduce_perf_mpi"
  std::string program;
  Collective shape;
  /// With one world size, the library's variant and every type.
  SweepSpec spec;
  NcclParameters parameters;
  std::vector<DataType> types;
  /// Empty where the program prints none.
  std::vector<Op> ops;
  /// Absent for every root.
  std::optional<int> root;
  /// 0 is without end.
  std::size_t cycles = 1;
  bool starts_in_parallel = false;
  bool dry_run = false;
  std::optional<std::string> json;
  /// What differs from nccl-tests.
  std::vector<std::string> notes;

  int ranks() const { return spec.selection.world_sizes.front(); }
};

/// The sizes from -b to -e. Throws if there are too many.
std::vector<std::int64_t> sizes_of(const NcclParameters& steps);

/// Returns the exit status.
int run_perf(const PerfCommand& command, EnclosingJob* enclosing);

}  // namespace ranksweep
