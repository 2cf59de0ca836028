#include "worker/resources/groups.hpp"

#include <algorithm>
#include <map>

namespace ranksweep {

Partition partition_by(std::span<const int> colors) {
  Partition partition;
  std::map<int, int> first_ranks;
  for (int rank = 0; const int color : colors) {
    partition.push_back(first_ranks.try_emplace(color, rank++).first->second);
  }
  return partition;
}

Partition joined(const Partition& a, const Partition& b) {
  // A forest in which each rank points to an earlier one of its group.
  Partition parent = a;
  const auto root = [&](int rank) {
    while (parent[std::size_t(rank)] != rank) rank = parent[std::size_t(rank)];
    return rank;
  };
  for (int rank = 0; const int first : b) {
    const auto [earlier, later] = std::minmax({root(rank++), root(first)});
    parent[std::size_t(later)] = earlier;
  }
  for (int& first : parent) first = root(first);
  return parent;
}

std::vector<Place> places_of(std::span<const int> ranks, const Partition& hosts) {
  std::vector<Place> places;
  std::map<int, Place> next_on_host;
  for (int rank = 0; const int in_job : ranks) {
    const Place first{0, 0, static_cast<int>(next_on_host.size())};
    Place& next = next_on_host.try_emplace(hosts[std::size_t(in_job)], first).first->second;
    places.push_back({rank++, next.local_rank++, next.host_index});
  }
  return places;
}

/// Freeing a communicator is collective, so all ranks go in one order.
RankGroups::~RankGroups() {
  while (!connected_.empty()) connected_.pop_back();
  while (!groups_.empty()) groups_.pop_back();
}

RankGroup& RankGroups::find_or_make(Partition partition) {
  const auto known = std::ranges::find(groups_, partition, &RankGroup::partition);
  if (known != groups_.end()) return *known;

  const int first = partition[std::size_t(job_.rank())];
  std::vector<int> ranks;
  for (int rank = 0; rank < job_.size(); ++rank) {
    if (partition[std::size_t(rank)] == first) ranks.push_back(rank);
  }
  Control control = std::ssize(ranks) == job_.size() ? job_ : job_.split(first);
  return groups_.emplace_back(RankGroup{std::move(partition), std::move(ranks), std::move(control),
                                        groups_.size() << 32 | std::size_t(first)});
}

RankGroup& RankGroups::of_color(int color) {
  return find_or_make(partition_by(job_.all_gather(color)));
}

RankGroup& RankGroups::spanning(std::span<RankGroup* const> parts) {
  Partition all = parts.front()->partition;
  for (const RankGroup* part : parts) all = joined(all, part->partition);
  return find_or_make(std::move(all));
}

Communicator* RankGroups::find(const Control& ranks, const Library& library,
                               Library::Tuning tuning) const {
  for (const Connected& known : connected_) {
    if (known.ranks == &ranks && known.library == &library && known.tuning == tuning)
      return known.communicator.get();
  }
  return nullptr;
}

Communicator& RankGroups::find_or_connect(const Control& ranks, Library& library,
                                          Library::Tuning tuning) {
  if (Communicator* known = find(ranks, library, tuning)) return *known;
  auto made = library.make_communicator(ranks, tuning);
  return *connected_.emplace_back(Connected{&ranks, &library, tuning, std::move(made)})
              .communicator;
}

Communicator& RankGroups::communicator(const RankGroup& group, Library& library,
                                       Library::Tuning tuning) {
  return find_or_connect(group.control, library, tuning);
}

CommunicatorFacts RankGroups::facts_of(const RankGroup& group, const Library& library) const {
  const Communicator* made = find(group.control, library, Library::Tuning::users);
  return made != nullptr ? made->facts : CommunicatorFacts{};
}

Communicator& RankGroups::harness_communicator() {
  return find_or_connect(job_, library_, Library::Tuning::library);
}

void RankGroups::check_health() const {
  for (const Connected& known : connected_) known.communicator->check_health();
}

}  // namespace ranksweep
