#pragma once

#include "analysis/diagnose/diagnosis.hpp"

// Compares like with like, and so tells which tests are slow. It asks nothing about why.
namespace ranksweep {

/// Hosts and GPUs go by their places in `GroupSurvey`.
struct GroupEnd {
  std::size_t host;
  std::vector<std::size_t> devices;

  bool has(std::size_t device) const;
  auto operator<=>(const GroupEnd&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// One test on one set of hosts and GPUs: the best of its repeats, in its worse direction.
struct TestGroup {
  std::size_t test;
  /// Rising.
  std::vector<GroupEnd> ends;
  Health health = Health::ok;
  /// It has both failed and finished.
  bool is_intermittent = false;
  /// Of the healthy level; absent with nothing to compare it with.
  std::optional<double> share = {};
  double rate = 0;
  std::size_t sizes_in_rate = 1;
  /// What it is slow against, if that is a floor.
  std::optional<double> floor = {};
  bool is_slow_both_ways = false;
  /// The run that gave it its health.
  const Observation* shown = nullptr;

  /// "alltoall on 2 x 8 GPUs, a with b: 13.6 GB/s, 42% below the healthy 23.4"
  std::string describe() const;
};

struct GroupSurvey {
  HostNameList hosts;
  std::vector<std::string> devices;
  std::vector<TestGroup> groups;
  /// For tests whose healthy level is itself below a floor.
  std::vector<Finding> below_floors;
  std::vector<std::string> levels;
  bool has_used_floor = false;
};

/// It refers to the observations.
GroupSurvey survey_groups(std::span<const Observation> observations,
                          const HealthCriteria& criteria);

/// The middle of the upper mode: most of a cluster may be slow, and then its median is too.
double healthy_level(std::vector<double> rates);

/// The gravest first. Each bad group is explained by one of them, or is `unexplained`.
std::vector<Finding> find_causes(const GroupSurvey& survey, const HealthCriteria& criteria);

}  // namespace ranksweep
