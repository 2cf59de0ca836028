#pragma once

#include <optional>
#include <string>
#include <vector>

#include "launcher/options.hpp"

// The command line as it was typed, and its validation.
namespace ranksweep {

using Flag = std::optional<std::string>;
using Flags = std::vector<std::string>;

struct SelectionFlags {
  Flags benchmarks, num_gpu, set, variant, env, kernel_dir;
  Flag backend, cache_dir;
  bool ci = false;
  bool full = false;
  /// Like `set`, but only for the axes that exist and were not set.
  Flags set_where_possible;
  Flags default_benchmarks;

  bool uses_ci_range() const;
};

struct NcclTestsFlags {
  Flag min_bytes, max_bytes, step_factor, step_bytes, datatype, op, root, check, gpus, threads,
      graph_launches;
};

struct RunFlags {
  SelectionFlags selection;
  NcclTestsFlags nccl_tests;
  Flag mode, cache, seed, launches, precision, max_time, samples, batch, warmup, statistic,
      quantiles, timeout, hang_timeout, json, format, columns, hostfile, ranks_per_node, launcher,
      nccl_lib;
  Flags host, mpirun_arg;
  bool no_check = false;
  bool stats = false;
  bool busy = false;
  bool resume = false;
  bool dry_run = false;
  bool fail_fast = false;
  bool share_gpus = false;
  bool verbose = false;
};

Selection validate(const SelectionFlags& flags);
/// `enclosing_job_size` is absent unless this process is a rank of someone else's job.
RunOptions validate(RunFlags flags, std::optional<int> enclosing_job_size);

/// Rewrites the nccl-tests flags as ours.
void translate_nccl_tests_flags(RunFlags& flags, std::optional<int> enclosing_job_size);

struct ForeignFlag {
  const char* names;
  const char* our_way;
};

/// The flags of nccl-tests that have no direct twin.
const std::vector<ForeignFlag>& foreign_nccl_tests_flags();

/// Throws with the flag's name and the range unless `text` is a whole number in it.
std::int64_t whole_number(std::string_view flag, const std::string& text, std::int64_t least,
                          std::int64_t most);

fs::path cache_directory(const Flag& flag);

}  // namespace ranksweep
