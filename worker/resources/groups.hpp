#pragma once

#include <deque>
#include <memory>
#include <span>
#include <vector>

#include <ranksweep/group.hpp>

#include "collectives/library.hpp"

namespace ranksweep {

/// For each rank of the job, the first rank of its group.
using Partition = std::vector<int>;

/// This rank's group in one partition of the job.
struct RankGroup {
  Partition partition;
  /// By their numbers in the job, rising.
  std::vector<int> ranks;
  Control control;
  /// No other group of the job has it.
  std::uint64_t id;
  /// Once known; the same in all groups of the partition.
  std::string why_no_peer_access = {};

  bool is_whole_job() const { return ranks.size() == partition.size(); }
};

/// Makes each group once, and keeps it for the launch. What returns one is collective over the job.
class RankGroups {
 public:
  RankGroups(const Control& job, Library& library) : job_(job), library_(library) {}
  RankGroups(const RankGroups&) = delete;
  RankGroups& operator=(const RankGroups&) = delete;
  ~RankGroups();

  /// The ranks that pass the same colour.
  RankGroup& of_color(int color);
  /// Makes the communicator on first use. Collective over the job.
  Communicator& communicator(const RankGroup& group, Library& library,
                             Library::Tuning tuning = Library::Tuning::users);
  /// What NCCL has said of the communicator, or nothing if no call has needed one.
  CommunicatorFacts facts_of(const RankGroup& group, const Library& library) const;
  /// The smallest groups that each of `parts` lies within.
  RankGroup& spanning(std::span<RankGroup* const> parts);
  /// A communicator of the whole job for untimed calls, which ignores the user's NCCL settings.
  Communicator& harness_communicator();

  /// Throws if an operation has failed in the background.
  void check_health() const;

 private:
  struct Connected {
    const Control* ranks;
    const Library* library;
    Library::Tuning tuning;
    std::unique_ptr<Communicator> communicator;
  };

  RankGroup& find_or_make(Partition partition);
  Communicator* find(const Control& ranks, const Library& library, Library::Tuning tuning) const;
  Communicator& find_or_connect(const Control& ranks, Library& library, Library::Tuning tuning);

  const Control& job_;
  Library& library_;
  std::deque<RankGroup> groups_;
  std::vector<Connected> connected_;
};

/// Ranks of one colour make a group.
Partition partition_by(std::span<const int> colors);
/// The partition in which two ranks share a group if they do in `a` or in `b`.
Partition joined(const Partition& a, const Partition& b);
/// Where each of `ranks` runs, were they the whole world. `hosts` is the job's partition by host.
std::vector<Place> places_of(std::span<const int> ranks, const Partition& hosts);

}  // namespace ranksweep
