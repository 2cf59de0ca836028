#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/axes.hpp"
#include "core/min_bandwidths.hpp"
#include "core/process.hpp"
#include "core/secrets.hpp"
#include "core/summary.hpp"
#include "core/variant_id.hpp"
#include "worker/api/registry.hpp"
#include "worker/messages/job_spec.hpp"

// A sweep as a value: what to measure, how, and where. It says nothing of output.
namespace ranksweep {

/// Gives each rank a colour, as NCCL_TESTS_SPLIT does. Ranks of one colour are a group.
struct Split {
  enum class Operator { bit_and, bit_or, modulo, divide };

  Operator operation;
  std::int64_t number;

  /// "MOD 8", "%8", "and 0x7". Throws with the valid forms, and the flag or variable `source`.
  static Split parse(std::string_view text, std::string_view source = "--split");
  std::string text() const;

  /// What the rule makes of a rank's number.
  std::int64_t value_for(int rank) const;
  /// By rank, from 0 up without gaps. Throws if the groups differ in size.
  std::vector<int> colors(int world_size) const;
};

struct ListedCase {
  Params axis_values;
  /// Each gets exactly one row.
  std::vector<VariantId> variants;
};

struct SelectedBenchmark {
  const BenchmarkDefinition* definition = nullptr;
  std::vector<SweptAxis> axes;
  /// A case must agree with one of these, if there are any.
  std::vector<Params> scenarios = {};
  /// Absent for those that run by default. Names that the benchmark lacks are passed over.
  std::optional<std::vector<VariantId>> variants = {};
  /// If there are any, they run in place of the combinations of `axes` and `variants`.
  std::vector<ListedCase> listed_cases = {};
};

enum class Range { ci, full };

/// The benchmark over one of its ranges, except that the axes named in `values` take those.
SelectedBenchmark select_benchmark(const BenchmarkDefinition& benchmark, Range range,
                                   const std::map<std::string, Values>& values);

/// The kernel sources and the library that a variant runs with. The rows of a labelled build are
/// named VARIANT@LABEL, and are sampled in turn with the others.
struct Build {
  std::string label;
  /// Searched before `Selection::kernel_directories`.
  std::vector<fs::path> kernel_directories = {};
  LibraryChoice library = {};
};

/// Which values of a variant's tunables get rows, where its `VariantId` does not name one.
enum class TunableRange { defaults, all };

/// Which rows a sweep has.
struct Selection {
  std::vector<SelectedBenchmark> benchmarks;
  /// Empty for each benchmark's own.
  std::vector<int> world_sizes;
  /// The size of the enclosing job, which is added to each benchmark's own world sizes.
  std::optional<int> job_size;
  /// Each world size then runs as several smaller worlds at once.
  std::optional<Split> split;
  TunableRange tunables = TunableRange::defaults;
  /// Set on all ranks: variables with one value, and those with several.
  Variables variables;
  std::vector<SweptAxis> variable_axes;

  /// Absent for auto.
  std::optional<Backend> backend;
  fs::path cache_directory;
  std::vector<fs::path> kernel_directories;
  /// Each variant runs with each build; none means the unlabelled one. Beside the unlabelled build,
  /// another gets a row only where it changes the variant.
  std::vector<Build> builds;
  /// Names of the library's algorithms, or "all". Each becomes a build once the back end is known.
  std::vector<std::string> algorithms;
  /// Whether an algorithm that the library holds unsafe on the hardware is skipped. If not, it runs
  /// with a warning.
  bool skips_unsafe_algorithms = false;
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
  /// Empty for this host.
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
};

/// The order in which the variants of a case are set up and sampled. `alternating` reverses it in
/// every other launch, so that what a variant gains from being first cancels.
enum class VariantOrder { declared, alternating };

/// What follows a row that is wrong, failed or timed out. `drop_variant` skips the later rows of a
/// variant that has ended a job.
enum class OnFailure { go_on, drop_variant, stop };

/// How the sampling time of a case is spread, so that its intervals include more than one moment's
/// luck: over new processes, or over passes through all cases of the only launch.
enum class Spread { none, launches, passes };

/// A case has `fewest_launches` of either. One whose winner is open may get up to this many
/// launches.
constexpr std::size_t most_spread_launches = 6;

struct SweepSpec {
  Selection selection;
  Method method;
  /// Each takes the whole time of a case. It must be 1 unless `spread` is `none`.
  std::size_t launches = 1;
  Spread spread = Spread::none;
  /// If not, the launches and passes after a passed check have only its first round.
  bool repeats_whole_check = false;
  VariantOrder order = VariantOrder::declared;
  SummaryOptions summary;
  MinBandwidths min_bandwidths;
  JobOptions job;
  OnFailure on_failure = OnFailure::go_on;

  /// What the results record: the command line, and the settings that bear on the measurements.
  std::vector<std::string> command;
  TextByName settings;

  /// The most launches or passes that a row can get.
  std::size_t most_repeats() const {
    return spread == Spread::launches ? most_spread_launches : least_repeats();
  }
  std::size_t least_repeats() const { return spread == Spread::none ? launches : fewest_launches; }

  /// The values, from the command and this process's variables, that no message may show.
  SecretValues secrets() const { return {all_variables(), command}; }
};

/// For a child process of the same build. The bytes hold secrets, and are not text.
std::string serialize(const SweepSpec& spec);
SweepSpec parse_sweep_spec(const std::string& bytes);

}  // namespace ranksweep
