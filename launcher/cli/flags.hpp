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
constexpr Flag num_gpu{"--num-gpu,--num-gpus", "LIST", "World sizes: 2,4,8 or 2-8", Flag::adds_up};
constexpr Flag backend{"--backend", "NAME", "auto (default), cuda or host"};
constexpr Flag ci{"--ci", nullptr, "The short range (default when CI is true or 1)"};
constexpr Flag full{"--full", nullptr, "The full range"};
constexpr Flag set{"--set", "AXIS=V1,V2", "Override an axis; sizes as 4096, 1MiB or 4K..64K",
                   Flag::adds_up};
constexpr Flag variant{"--variant", "A,B", "The first is the reference; A,A adds a control",
                       Flag::adds_up};
constexpr Flag env{"--env", "NAME=VALUE", "Set on all ranks; twice for an axis", Flag::adds_up};
constexpr Flag cache_dir{"--cache-dir", "DIR", "Kernel cache and history (~/.cache/ranksweep)"};
constexpr Flag kernel_dir{"--kernel-dir", "[LABEL=]DIR",
                          "Take kernel sources from here first; with a label, as a rival",
                          Flag::adds_up, true};
constexpr Flag algorithm{"--algorithm", "A,B", "The library's algorithms as rivals, or all",
                         Flag::adds_up};
constexpr Flag all[]{num_gpu, backend,   ci,         full,      set,
                     variant, cache_dir, kernel_dir, algorithm, env};
}  // namespace selection_flag

/// Parses the arguments that `ab` has for `run`. It also takes the flags of `compare`, so that they
/// can be refused by name. Unless `is_strict`, unknown flags are passed over.
RunFlags parse_run_arguments(Arguments arguments, bool is_strict);
/// Adds to what the settings have put in `selection`.
Selection selection_from(const RunFlags& flags, Selection selection = {});
/// `enclosing_job_size` is absent unless this process is a rank of someone else's job.
RunOptions run_options_from(RunFlags flags, std::optional<int> enclosing_job_size);
/// The same for `run` itself, which alone spreads the samples over launches or passes by default.
RunOptions run_command_from(const RunFlags& flags, std::optional<int> enclosing_job_size);
/// Adds the value of --kernel-dir, --nccl-lib or --algorithm. Throws if it is no such thing.
void add_to_build(Build& build, const std::string& flag, const std::string& value);
fs::path cache_directory(const TypedFlags& typed);

}  // namespace ranksweep
