#pragma once

#include <map>
#include <set>
#include <vector>

#include "analysis/diagnose/test_groups.hpp"

// The hosts and GPUs that one kind of trouble could be laid on.
namespace ranksweep {

/// What a group says about one kind of trouble. One that has another kind is `silent`.
enum class Testimony { bad, neutral, well, silent };

/// Sites go by their places in the survey.
class Testimonies {
 public:
  Testimonies(const GroupSurvey& survey, Health state, double threshold);

  Testimony of(std::size_t group) const { return testimonies_[group]; }
  /// Sites of one family show the same faults. Slowness may show in one test alone, but what
  /// crashes one test between hosts is taken to crash them all.
  std::size_t family(std::size_t group) const;
  /// Whether the host has done well somewhere in that group's family.
  bool is_vouched_for(std::size_t host, std::size_t group) const;

 private:
  const GroupSurvey& survey_;
  Health state_;
  std::vector<Testimony> testimonies_;
  std::set<std::pair<std::size_t, std::size_t>> vouched_;
};

struct Suspect {
  /// One, but for a GPU position that is bad on many.
  std::vector<std::size_t> hosts;
  std::optional<std::size_t> device;
  /// The bad groups of those families in which nothing speaks for it.
  std::vector<std::size_t> groups;
};

/// Hosts, then their GPUs, then positions. With `is_lenient`, hosts alone, and also those that do
/// well with a few partners.
std::vector<Suspect> list_suspects(const GroupSurvey& survey, const Testimonies& testimonies,
                                   bool is_lenient);

/// Whether each pair of hosts that was measured is bad. The lower host comes first.
using PairVerdicts = std::map<std::pair<std::size_t, std::size_t>, bool>;

/// Groups of two hosts or more that are well among themselves and bad with each other, the largest
/// first. Empty unless that is a simpler account than so many bad links.
std::vector<std::vector<std::size_t>> find_islands(const PairVerdicts& pairs,
                                                   std::size_t host_count);

}  // namespace ranksweep
