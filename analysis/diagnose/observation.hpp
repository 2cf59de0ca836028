#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/input/log_table.hpp"
#include "core/results.hpp"

namespace ranksweep {

/// From the mildest to the gravest.
enum class Health { ok, unstable, slow, dead, wrong };

template <>
struct Names<Health> {
  static constexpr auto what = "state";
  static constexpr auto all = name_list("ok", "unstable", "slow", "dead", "wrong");
};

/// One host's part in a test.
struct Endpoint {
  std::string host;
  /// The PCI addresses of its GPUs, where they are known.
  std::vector<std::string> devices = {};
  /// How many GPUs a log lists for it; 0 for other runs.
  std::size_t gpus = 0;
  /// Where `host` is a pod, and the run itself says which node it was on.
  std::string node = {};

  auto operator<=>(const Endpoint&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// One run of one test on some hosts.
struct Observation {
  /// "alltoall on 2 x 8 GPUs". A fault that slows one run of a test slows the others that touch it.
  std::string test;
  std::vector<Endpoint> ends;
  /// Never `slow` or `unstable`, which only a comparison can show.
  Health health = Health::ok;
  /// By size.
  std::map<std::int64_t, double> rates = {};
  /// All else that must be equal for rates to be compared.
  std::string conditions = {};
  /// The data went from the first end to the second, or within a host from its first GPU.
  bool is_directed = false;
  /// Of a collective, to which minimum bandwidths apply.
  bool is_busbw = false;
  std::string unit = "GB/s";
  std::string model = {};
  /// What went wrong.
  std::string message = {};
  /// See `RunContext`.
  TextByName reported = {};

  // A live diagnosis does not store the rest.
  std::string file = {};
  /// See `RunContext`.
  TextByName variables = {};
  bool lacks_footer = false;
  /// It ran without a check of its results.
  bool is_unchecked = false;
  /// Its log has no end, and does not say how far it should go.
  bool is_cut = false;
  /// False where `ends` are only those that error lines or a part of the list of ranks name.
  bool has_all_hosts = true;
  bool is_local_failure = false;
  /// Whether good hosts could pass a test of this name. That is not so if the run died before it
  /// said what it was, or if one of its hosts had fewer GPUs than another.
  bool is_repeatable = true;
  /// Its log says that it missed NCCL_TESTS_MIN_BW.
  bool has_missed_minimum = false;
  /// A live diagnosis ran it, perhaps beside other tests.
  bool is_live = false;
  /// Tells a failure from another like it, as their rates do for other runs.
  std::size_t fingerprint = 0;
};

/// Reads a result file. Rows without hosts or rates give no observation.
std::vector<Observation> observations_in(const Results& results);
/// Reads one run of a log. A run that failed gives an observation even if it names no host.
std::vector<Observation> observations_in(const LoggedRun& run);
/// Marks a cut log as crashed if it stops short of the size that most whole logs reach. A log that
/// lacks only the footer that others have may have hung at its end, so it is marked as cut.
void mark_silent_crashes(std::vector<Observation>& observations);
/// Keeps once what several files hold, so that a copy of a run does not pass for a repeat.
void drop_copies(std::vector<Observation>& observations);

}  // namespace ranksweep
