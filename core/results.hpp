#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <ranksweep/value.hpp>
#include <ranksweep/work.hpp>

#include "core/metrics.hpp"
#include "core/names.hpp"
#include "core/statistics.hpp"
#include "core/variant_id.hpp"

namespace ranksweep {

constexpr int result_format_version = 1;

enum class Status { ok, skipped, wrong, failed, timeout, planned };
enum class Check { passed, failed, unchecked };
/// Among the variants of a case. `fastest` and `slower` are proven; `ahead` and `behind` are far
/// apart, but another run may not repeat it.
enum class Standing { fastest, ahead, tied, behind, slower };

template <>
struct Names<Status> {
  static constexpr auto what = "status";
  static constexpr auto all = name_list("ok", "skipped", "wrong", "failed", "timeout", "planned");
};

template <>
struct Names<Check> {
  static constexpr auto what = "check";
  static constexpr auto all = name_list("passed", "failed", "unchecked");
};

template <>
struct Names<Standing> {
  static constexpr auto what = "standing";
  static constexpr auto all = name_list("fastest", "ahead", "tied", "behind", "slower");
};

/// Samples of one launch share its luck. It takes this many launches to tell what another run
/// would give.
constexpr std::size_t fewest_launches = 3;

/// The `cache` of a row that was asked to be cold, and has the warning `cache_not_cold`.
constexpr const char* partly_cold = "partly_cold";

/// Wrong, failed or timed out.
bool is_broken(Status status);

using TextByName = std::map<std::string, std::string>;

struct RankTimes {
  int rank = 0;
  std::string host;
  double median_us = 0;
  double min_us = 0;
  double max_us = 0;
};

struct GroupTimes {
  int group = 0;
  std::vector<int> ranks;
  double median_us = 0;
  double min_us = 0;
  double max_us = 0;
};

/// One host's part in an imported row.
struct HostUse {
  std::string name;
  std::string model;
  /// The PCI address of each rank's GPU; empty text where the log lacks it.
  std::vector<std::string> devices;
};

struct Speedup {
  std::string over;
  double ratio = 0;
  /// The 95% interval; absent with too few samples for one.
  std::optional<double> low;
  std::optional<double> high;
};

struct Warning {
  std::string code;
  std::string message;

  /// False for `noisy`: the precision that stands beside each value says it better.
  bool calls_for_action() const { return code != "noisy"; }
};

struct OutputStatistics {
  std::vector<std::int64_t> shape;
  std::string dtype;
  /// Of the finite elements; absent if there is none.
  std::optional<double> mean;
  std::optional<double> stddev;
  /// How many are NaN or infinite.
  std::uint64_t not_finite = 0;
};

/// Names a row: one variant of one case.
struct RowId {
  std::string benchmark;
  VariantId variant;
  std::string backend;
  int world_size = 0;
  Params params;
};

/// Whether a row or a launch went well.
struct RowOutcome {
  Status status = Status::planned;
  std::string message;
  Check check = Check::unchecked;
  /// Over all ranks, where a check has counted them.
  std::optional<std::uint64_t> wrong_elements;
  std::vector<Warning> warnings;

  /// Adds a warning unless there is one with its code.
  void warn(Warning warning);
};

/// What the ranks record besides the samples.
struct Observations {
  std::vector<RankTimes> ranks;
  std::vector<GroupTimes> groups;
  Work work;
  Metrics metrics;
  /// What the library says that it ran, such as "RING/LL". Empty where it does not.
  std::string algorithm;
  /// The nodes that NCCL counts in the timed communicator. Hosts that NVLink joins are one node.
  /// Absent where its log does not say, and where the groups differ.
  std::optional<int> nccl_nodes;
  std::vector<OutputStatistics> outputs;
};

/// What one launch has measured of a row.
struct Measurement : Observations {
  std::int64_t batch = 0;
  std::vector<double> samples_us;
  /// How many of the samples each pass took, if the launch went over its cases in passes.
  std::vector<std::size_t> passes = {};
};

/// What the ranks report for a row. Unless its status is `ok`, it usually has no samples.
struct LaunchReport : RowOutcome, Measurement {};

/// The launches of a row taken together: see `summarize`. For an imported row, it is what the log
/// says.
struct Summary : Observations {
  /// median, min, max, mean, p20, p80 and any further quantiles.
  Metrics latency_us;
  std::optional<int> slowest_rank;
};

struct Row : RowId, RowOutcome, Summary {
  std::vector<Measurement> launches;

  /// The values of the variant's tunables.
  Params config;
  /// Empty where unknown, as in an imported log.
  std::string mode;
  std::string cache;
  /// A piece of the work, such as the matmul alone, which is not ranked with the other variants.
  bool is_part = false;
  /// No other variant was set up beside it, so its samples pair with none.
  bool is_alone = false;
  /// Of a log that lists its ranks. Our own rows have `ranks`.
  std::vector<HostUse> hosts;

  // The rest comes from the samples of the case's rows: see pairing.hpp.
  /// 95%; absent with too few samples for one.
  std::optional<Interval> median_interval_us;
  std::optional<Speedup> speedup;
  /// Over the fastest of the library's variants, where a case has several.
  std::optional<Speedup> speedup_over_library;
  /// Over the same row at the first values of the --env axes, which ran in other launches.
  std::optional<Speedup> unpaired_speedup;
  /// Absent unless the row is one of several checked variants.
  std::optional<Standing> standing;

  /// The variant as tables show it.
  std::string variant_text() const { return variant.text(); }
  /// The cache state that the sweep asked for, whether or not the row got it.
  std::string asked_cache() const { return cache == partly_cold ? "cold" : cache; }
  /// Whether it has intervals that leave out the variation between launches.
  bool is_within_launch() const { return median_interval_us && launches.size() < fewest_launches; }
};

/// Equal for rows that differ at most in their variant, whatever the order of their parameters.
std::string case_identity(const RowId& row);
/// Equal for rows that measure the same thing.
std::string row_identity(const RowId& row);
/// "all_reduce/nccl, 4 ranks, bytes=4 KiB dtype=bf16"
std::string describe(const RowId& row);
bool runs_in_place(const RowId& row);

/// Where one rank of one world size ran.
struct RankPlacement {
  int world_size = 0;
  int rank = 0;
  std::string host;
  std::string device;
  std::string pci_address;
  /// The CPUs it may run on, as a list such as "0-3,8".
  std::string cpus;
  std::optional<int> pid;
  /// CUDA's number for its GPU.
  std::optional<int> gpu;
  /// Where `host` is a Kubernetes pod, the node that runs it.
  std::optional<std::string> node;
};

/// The ranks of an imported row, numbered host by host.
std::vector<RankPlacement> listed_ranks(const Row& row);

struct Environment {
  std::vector<std::string> hosts;
  /// One name for each GPU, or each host's CPU model.
  std::vector<std::string> devices;
  TextByName versions;
  TextByName variables;
  std::vector<std::string> command;
  std::vector<RankPlacement> ranks;
};

struct KernelCacheUse {
  int compiled = 0;
  int reused = 0;
  double seconds = 0;
};

/// A result file.
struct Results {
  bool complete = false;
  Environment environment;
  /// The build and the options that affect the results; `--resume` requires the same ones.
  TextByName settings;
  std::optional<KernelCacheUse> kernel_cache;
  std::vector<Row> rows;
};

}  // namespace ranksweep
