#pragma once

#include <cmath>

#include "analysis/diagnose/diagnosis.hpp"

// Compares like with like, and so tells which runs are slow. It asks nothing about why.
namespace ranksweep {

/// Indices into one of the lists of a `Survey`.
using Indices = std::vector<std::size_t>;

/// One observation, held against the others.
struct GradedRun {
  enum class Reference { level, minimum, fewer_hosts, own_minimum };

  const Observation* seen;
  /// Rising.
  Indices hosts;
  std::size_t test = 0;
  /// Equal for runs on the same hosts; for a test between two GPUs of one host, on the same GPUs.
  std::size_t place = 0;
  /// `slow` only where this run alone shows it beyond the noise.
  Health health = Health::ok;
  /// The logarithm of its ratio to the reference, at large sizes unless it is slow at others.
  std::optional<double> log_ratio = {};
  /// The standard deviation of `log_ratio` among healthy runs.
  double noise = 0;
  /// Its largest sizes were compared with other GPUs or with a minimum, so that it can show health.
  bool is_compared = false;
  /// A known fault slows it.
  bool is_spoiled = false;
  /// The share of a smaller job's rate that its test reaches, where that is too little to show
  /// health and too much to prove a fault.
  std::optional<double> doubtful_share = {};

  /// The sizes that `log_ratio` is from, and its mean rate at them.
  std::int64_t first_size = 0;
  std::int64_t last_size = 0;
  std::size_t size_count = 0;
  double rate = 0;
  Reference reference = Reference::level;
  /// "large", "medium" or "small", where it is slow at those sizes alone.
  std::string_view slow_sizes = {};
  /// It is slow at only one of several sizes, as after a brief disturbance.
  bool is_dip = false;

  bool has_host(std::size_t host) const;
  /// "alltoall on 2 x 8 GPUs, a with b, at 1 GiB: 13.6 GB/s, 42% below the healthy 23.4 (ab.log)"
  std::string describe() const;
};

/// The runs whose rates can be compared: of one test, under the same conditions.
struct RunClass {
  const Observation* example;
  Indices runs;
  /// The healthy rate by size. A size that ran on one set of GPUs alone has that set's rate.
  std::map<std::int64_t, double> levels;
  /// The largest size that ran on several sets of GPUs.
  std::optional<std::int64_t> compared_size;
  /// The hosts that are in all of its runs, unless there are no others. A fault of theirs would
  /// lower the level itself, so to reach that level shows no health.
  Indices shared_hosts;
};

struct Survey {
  HostNameList hosts;
  /// In an order that depends on their contents alone.
  std::vector<GradedRun> runs;
  std::vector<RunClass> classes;
  /// A `log_ratio` below this is slow.
  double slow_limit = 0;
  /// How many standard deviations noise does not reach in so many runs.
  double deviations = 0;

  std::size_t host_index(const std::string& name) const;
  HostNameList names_of(const Indices& indices) const;
  /// The hosts of those runs, rising.
  Indices hosts_of(const Indices& of_runs) const;
};

/// "alltoall" for "alltoall on 2 x 8 GPUs".
inline std::string_view benchmark_in(const Observation& seen) {
  return std::string_view(seen.test).substr(0, seen.test.find(' '));
}

/// The survey refers to the observations. The runs that `is_spoiled` marks, by their indices in an
/// earlier survey of the same observations, do not count towards the healthy levels.
Survey survey_runs(std::span<const Observation> observations, const HealthCriteria& criteria,
                   const std::vector<bool>& is_spoiled);
/// A line for each test, with what has been published for it.
std::vector<std::string> describe_levels(const Survey& survey);

/// Holds the runs to what is expected of them from elsewhere: --min-busbw, smaller jobs, published
/// rates and the baseline. It marks single runs as slow, and adds the findings about all runs of
/// a test to `diagnosis`. Returns whether any run has a size that --min-busbw covers.
bool hold_to_expectations(Survey& survey, const HealthCriteria& criteria,
                          ClusterDiagnosis& diagnosis);

/// What others have published for such a test, with its source. Empty for unknown hardware.
std::vector<std::string> published_rates(const Observation& like);
/// The lowest of them in GB/s, if the GPUs alone decide it, and no network or optional bridge.
std::optional<double> lowest_published_rate(const Observation& like);

}  // namespace ranksweep
