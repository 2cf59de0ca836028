#pragma once

#include <span>

#include "launcher/cli/flag.hpp"
#include "launcher/commands.hpp"

// The command line of `run` as it was typed, and its validation.
namespace ranksweep {

struct RunFlags {
  /// The whole command line.
  std::vector<std::string> words;
  std::vector<std::string> benchmarks;
  std::vector<std::string> default_benchmarks;
  TypedFlags typed;
  /// Like --set, but only for the axes that exist and were not set.
  std::vector<std::string> set_where_possible;

  bool uses_ci_range() const;
};

/// The flags that choose the rows.
namespace selection_flag {
constexpr Flag num_gpu{"--num-gpu,--num-gpus", "LIST", "World sizes, such as 2,4,8 or 2-8",
                       Flag::adds_up};
constexpr Flag backend{
    "--backend", "auto|cuda|host",
    "Run on GPUs (cuda) or on CPU ranks (host). The default, auto, uses GPUs if there are any"};
constexpr Flag ci{"--ci", nullptr,
                  "Use the short range of each axis (the default if the variable CI is true or 1)"};
constexpr Flag full{"--full", nullptr, "Use the full range of each axis"};
constexpr Flag set{"--set", "AXIS=V1,V2",
                   "Set the values of an axis. Sizes are written 4096, 1MiB or 4K..64K",
                   Flag::adds_up};
constexpr Flag variant{
    "--variant", "A,B",
    "The variants to use. Speed-ups are over the first, and A,A compares A with itself",
    Flag::adds_up};
constexpr Flag env{"--env", "NAME=VALUE",
                   "Set a variable on all ranks. Several values for one name make it an axis",
                   Flag::adds_up};
constexpr Flag cache_dir{
    "--cache-dir", "DIR",
    "Folder for compiled kernels and saved results (default: ~/.cache/ranksweep)"};
constexpr Flag kernel_dir{
    "--kernel-dir", "[LABEL=]DIR",
    "Look for kernel sources here first. With a label, they become additional variants",
    Flag::adds_up, true};
constexpr Flag algorithm{"--algorithm", "A,B",
                         "Add a variant for each of these NCCL or MPI algorithms, or for all",
                         Flag::adds_up};
constexpr Flag all[]{num_gpu, backend,   ci,         full,      set,
                     variant, cache_dir, kernel_dir, algorithm, env};
}  // namespace selection_flag

/// Parses the arguments that `ab` has for `run`. It also takes the flags of `compare`, so that they
/// can be refused by name. Unless `is_strict`, unknown flags are passed over.
RunFlags parse_run_arguments(Arguments arguments, bool is_strict);
/// Returns `selection`, which holds what the settings chose, with the benchmarks, cases and
/// variants.
Selection selection_from(const RunFlags& flags, Selection selection = {});
/// `enclosing_job_size` is absent unless this process is a rank of someone else's job.
RunOptions run_options_from(RunFlags flags, std::optional<int> enclosing_job_size);
/// The options of `run` itself, which by default also spreads its samples over launches or passes.
RunOptions run_command_from(const RunFlags& flags, std::optional<int> enclosing_job_size);
/// Adds the value of --kernel-dir, --nccl-lib or --algorithm. Throws if the path does not exist.
void add_to_build(Build& build, const std::string& flag, const std::string& value);
fs::path cache_directory(const TypedFlags& typed);

}  // namespace ranksweep
