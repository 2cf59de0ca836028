#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <ranksweep/kernel.hpp>

#include "core/algorithms.hpp"
#include "core/files.hpp"
#include "worker/messages/method.hpp"

// What the launcher asks of the ranks.
namespace ranksweep {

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
  /// The whole check has passed before. One round then shows that this set-up computes the same.
  bool has_passed = false;
};

struct CaseSpec {
  std::string benchmark;
  Params params;
  std::vector<VariantSpec> variants;
  /// How many launches or passes of the case came before. It seeds the order of the variants.
  std::size_t repeat = 0;
};

/// Cache entries, by architecture and then by kernel id.
using KernelPaths = std::map<std::string, std::map<std::string, std::string>>;

struct JobSpec {
  /// Ranks describe their hosts instead of running cases.
  bool is_probe = false;
  /// Counts from 1 among the jobs of the same ranks.
  std::uint64_t number = 1;
  std::string build;
  /// See `Program::payload`.
  std::string payload;
  /// How many ranks there must be (0: any number), and how many of them work.
  int job_size = 0;
  int world_size = 0;
  /// From --split, by rank: those of one colour are a world of their own. Empty for one world.
  std::vector<int> colors;
  /// Some rank may be on another host than the launcher.
  bool spans_hosts = false;
  /// The launcher is one of the job's processes, and is killed with them.
  bool launcher_is_inside = false;
  /// Inside a job: the launcher's host, and the path and inode of its inbox there.
  std::string launcher_host;
  std::string inbox;
  std::uint64_t inbox_inode = 0;
  /// What ranks print is part of the results, as in nccl-tests.
  bool prints_directly = false;
  /// The launcher shows all that ranks print.
  bool shows_output = false;

  Backend backend = Backend::host;
  Method method;
  /// A case's time is spread over this many launches or passes.
  std::size_t time_shares = 1;
  double hang_seconds = 0;
  /// CUDA's number for the GPU that a rank uses already. If absent, each rank picks its own.
  std::optional<int> gpu;
  bool share_gpus = false;
  /// Inside a job: whether two ranks that some world size may use are at one PCI address.
  bool job_shares_pci_addresses = false;
  std::string nccl_library;
  /// Set on every rank before it opens CUDA or NCCL.
  std::map<std::string, std::string> variables;
  KernelPaths kernels;
  /// A case stands here once for each pass.
  std::vector<CaseSpec> cases;
};

std::string serialize(const JobSpec& spec);
JobSpec parse_job_spec(const std::string& text);

/// The launcher's answer to `KernelsWanted`: the content of cache entries, by their paths.
using CacheEntries = std::map<std::string, std::string>;
std::string serialize(CacheEntries entries);
CacheEntries parse_cache_entries(const std::string& text);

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
