#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/report/formats.hpp"
#include "core/axes.hpp"
#include "core/floors.hpp"
#include "core/process.hpp"
#include "core/secrets.hpp"
#include "core/summary.hpp"
#include "launcher/sweep/history.hpp"
#include "launcher/sweep/split.hpp"
#include "worker/api/registry.hpp"
#include "worker/messages/job_spec.hpp"

// The command line, validated.
namespace ranksweep {

struct ListedCase {
  Params axis_values;
  /// As --variant takes them. They get no rivals but those that they name.
  std::vector<std::string> variants;
};

struct SelectedBenchmark {
  const BenchmarkDefinition* definition;
  std::vector<SweptAxis> axes;
  /// A case must agree with one of these, if there are any.
  std::vector<Params> scenarios = {};
  /// If there are any, these are all that runs.
  std::vector<ListedCase> listed_cases = {};
};

/// Another build or setting of the variants, which is sampled in turn with them as VARIANT@LABEL.
struct Rival {
  std::string label;
  /// Before those of the run.
  std::vector<fs::path> kernel_directories = {};
  LibraryChoice library = {};
};

/// What to run.
struct Selection {
  std::vector<SelectedBenchmark> benchmarks;
  /// Empty: each benchmark's own.
  std::vector<int> world_sizes;
  /// Of the enclosing job. It is added to each benchmark's own world sizes.
  std::optional<int> job_size;
  /// Each world size then runs as several smaller worlds at once.
  std::optional<Split> split;
  /// Empty: those that run by default.
  std::vector<std::string> variants;
  /// Only the defaults of both back ends: parsers of nccl-tests take any table for NCCL's own.
  bool keeps_to_common_variants = false;
  /// From --env: variables with one value, and those with several.
  Variables variables;
  std::vector<SweptAxis> variable_axes;

  /// Absent for auto.
  std::optional<Backend> backend;
  fs::path cache_directory;
  std::vector<fs::path> kernel_directories;
  std::vector<Rival> rivals;
  /// Each is a rival too, once the back end is known.
  std::vector<std::string> algorithms;
  /// For `ab`: each variant runs once as each of `rivals`, and not as itself.
  bool compares_rivals = false;
  /// For `tune`: each variant runs with every combination of its tunables.
  bool spans_tunables = false;
};

struct HostSlots {
  std::string name;
  std::optional<int> slots;
};

enum class MpiLauncher { mpirun, srun };

template <>
struct Names<MpiLauncher> {
  static constexpr auto what = "launcher";
  static constexpr auto all = name_list("mpirun", "srun");
};

/// Where and how ranks are started.
struct JobOptions {
  MpiLauncher launcher = MpiLauncher::mpirun;
  /// Empty: this host.
  std::vector<HostSlots> hosts;
  std::string hostfile;
  std::optional<int> ranks_per_host;
  std::vector<std::string> launcher_arguments;
  /// Shell text that goes in front of each rank, with %r for its number.
  std::string wrapper;
  bool share_gpus = false;
  std::string nccl_library;
  std::optional<double> timeout_seconds;
  double hang_seconds = 120;
  bool verbose = false;
  SecretValues secrets;
};

struct RunOptions {
  Selection selection;
  JobOptions job;
  Method method;
  SummaryOptions figures;
  Floors floors;
  std::size_t launches = 1;
  bool fail_fast = false;
  /// A variant that ends one launch is not given the chance to end another.
  bool drops_broken_variants = false;
  bool runs_hooks = true;

  std::optional<fs::path> json;
  /// Keeps the results if there is no `json`. A sweep within another command has none.
  std::optional<History> history;
  /// All that the command will write, of which no file that the sweep reads may be one.
  std::vector<std::optional<std::string>> outputs;
  bool resume = false;
  bool retry = false;
  bool dry_run = false;
  /// Absent: the rows are not printed.
  std::optional<ReportStyle> report;
  std::vector<std::string> command;
  /// The part of it that the command for any one row has too.
  std::vector<std::string> repeated_flags;
};

}  // namespace ranksweep
