#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/results.hpp"

namespace ranksweep {

/// From the mildest to the gravest.
enum class Health { ok, slow, dead, wrong };

template <>
struct Names<Health> {
  static constexpr auto what = "state";
  static constexpr auto all = name_list("ok", "slow", "dead", "wrong");
};

/// One host's part in a test.
struct Endpoint {
  std::string host;
  /// The PCI addresses of its GPUs, where they are known.
  std::vector<std::string> devices = {};

  bool operator==(const Endpoint&) const = default;
};

/// One run of one test on some hosts.
struct Observation {
  /// "alltoall on 2 x 8 GPUs". A fault that slows one run of a test slows the others that touch it.
  std::string test;
  std::vector<Endpoint> ends;
  /// Never `slow`, which only a comparison can show.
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
  /// Its log has no end.
  bool is_cut = false;
};

/// From a log or from a result file of our own. Rows without hosts or rates give none.
std::vector<Observation> observations_in(const Results& results);
/// A log that stops short of the sizes that the others reach has crashed without a word.
void mark_silent_crashes(std::vector<Observation>& observations);

}  // namespace ranksweep
