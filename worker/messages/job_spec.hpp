#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <ranksweep/kernel.hpp>

#include "core/algorithms.hpp"
#include "core/files.hpp"
#include "core/json.hpp"

// What the launcher asks of the ranks.
namespace ranksweep {

enum class Mode { graph, eager, sync };
enum class CacheState { cold, warm };

template <>
struct Names<Mode> {
  static constexpr auto what = "mode";
  static constexpr auto all = name_list("graph", "eager", "sync");
};

template <>
struct Names<CacheState> {
  static constexpr auto what = "cache state";
  static constexpr auto all = name_list("cold", "warm");
};

/// Whose time a sample is, in the order of nccl-tests' -a.
enum class OverRanks { first, mean, least, most };

template <>
struct Names<OverRanks> {
  static constexpr auto what = "choice of ranks";
  static constexpr auto all = name_list("rank 0", "mean", "fastest", "slowest");
};

/// What follows each call, in the order of nccl-tests' -z.
enum class Blocking { none, wait_and_barrier, wait, untimed_barrier_after_group };

/// How the programs of nccl-tests time a size: one batch, by the host's clock.
struct PerfLoop {
  /// Calls that the library may fuse.
  std::size_t group = 1;
  /// How often the batch runs, if it is a graph.
  std::size_t graph_launches = 1;
  /// The rounds of the check, each of one call.
  int checks = 1;
  Blocking blocking = Blocking::none;
  MemoryKind memory = MemoryKind::library;
  /// Calls move through buffers of this size, so the largest size reuses its memory.
  std::size_t largest_bytes = 0;
  /// How many elements each buffer starts after an aligned address.
  std::size_t misalignment = 0;
  /// The ranks stand for the GPUs of one thread, which waits for all of them whenever it waits.
  bool is_one_thread = false;
};

RANKSWEEP_MESSAGE_FIELDS(PerfLoop, group, graph_launches, checks, blocking, memory, largest_bytes,
                         misalignment, is_one_thread)

/// How cases are measured.
struct Method {
  Mode mode = Mode::graph;
  CacheState cache = CacheState::cold;
  std::uint64_t seed = 0;
  /// Half the width of the 95% interval, as a fraction.
  double precision = 0.01;
  /// Absent: see `default_max_seconds`.
  std::optional<double> max_seconds;
  std::size_t min_samples = 0;
  std::size_t max_batch = 0;
  std::optional<std::size_t> samples;
  std::optional<std::size_t> batch;
  std::optional<std::size_t> warmup;
  bool check = true;
  bool output_statistics = false;
  bool busy_time = false;
  OverRanks over_ranks = OverRanks::most;
  /// Absent unless ranksweep stands in for nccl-tests.
  std::optional<PerfLoop> perf;
};

RANKSWEEP_MESSAGE_FIELDS(Method, mode, cache, seed, precision, max_seconds, min_samples, max_batch,
                         samples, batch, warmup, check, output_statistics, busy_time, over_ranks,
                         perf)
RANKSWEEP_MESSAGE_FIELDS(LibraryChoice, path, algorithm)

struct VariantSpec {
  /// The row's place in the results.
  std::size_t row = 0;
  std::string name;
  /// The batch that an earlier launch chose.
  std::optional<std::size_t> batch;
  Params config;
  /// The label of the build whose kernels it runs; empty for the default build.
  std::string kernels;
  LibraryChoice library;
  /// The user has not asked for this very row, so it is skipped where it would need a warning: for
  /// a window without symmetric kernels, or for an unsafe protocol.
  bool is_optional = false;
};

struct CaseSpec {
  std::string benchmark;
  Params params;
  std::vector<VariantSpec> variants;
};

/// Cache entries, by architecture and then by kernel id.
using KernelPaths = std::map<std::string, std::map<std::string, std::string>>;

struct JobSpec {
  /// Ranks describe their hosts instead of running cases.
  bool is_probe = false;
  /// Holds the journal, and each rank's state and output.
  std::string directory;
  std::string build;
  /// How many ranks there must be (0: any number), and how many of them work.
  int job_size = 0;
  int world_size = 0;
  /// From --split, by rank: those of one colour are a world of their own. Empty for one world.
  std::vector<int> colors;
  /// Ranks are on several hosts, so files must be flushed to be seen.
  bool spans_hosts = false;
  /// The launcher is one of the job's processes, and is killed with them.
  bool launcher_is_inside = false;
  /// Ranks print through mpirun or srun, and not into their files.
  bool prints_directly = false;

  Backend backend = Backend::host;
  Method method;
  double hang_seconds = 0;
  bool share_gpus = false;
  /// Inside a job: whether two ranks that some world size may use are at one PCI address.
  bool job_shares_pci_addresses = false;
  std::string nccl_library;
  /// Set on every rank before it opens CUDA or NCCL.
  std::map<std::string, std::string> variables;
  KernelPaths kernels;
  std::vector<CaseSpec> cases;

  fs::path journal_file() const { return fs::path(directory) / "journal"; }
  fs::path state_file(int rank) const;
  fs::path output_file(int rank) const;
};

std::string serialize(const JobSpec& spec);
JobSpec parse_job_spec(const std::string& text);

/// A hash of the files that make up this program.
const std::string& build_id();

/// The kernels that the worker itself uses.
namespace harness_kernel {
inline const KernelSpec fill{"ranksweep_fill", "fill_normal"};
inline const KernelSpec gate{"ranksweep_gate", "gate"};
inline const KernelSpec align{"ranksweep_gate", "align"};
inline const KernelSpec combine{"ranksweep_operators", "combine_16_bit"};
inline const KernelSpec divide{"ranksweep_operators", "divide"};

bool is_needed(const KernelSpec& kernel);
/// Those that this program needs on a back end. With none, it needs no compiler.
std::vector<KernelSpec> all(Backend backend);
}  // namespace harness_kernel

}  // namespace ranksweep
