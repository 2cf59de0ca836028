#pragma once

#include <cstddef>
#include <vector>

namespace ranksweep {

struct DeclaredGroup;

/// Where a rank runs.
struct Place {
  int rank;
  /// Among the ranks of its host.
  int local_rank;
  /// Hosts are counted in the order of their first ranks.
  int host_index;
};

/// A handle to this rank's part of a split of the world. All the parts work at the same time.
class Group {
 public:
  /// This rank's number within the group.
  int rank() const;
  int size() const;
  /// Its ranks, by their numbers in the world, rising.
  const std::vector<int>& ranks() const;
  /// Which of the split's `count()` groups it is, in the order of their colours.
  int index() const;
  int count() const;

 private:
  friend struct Declarations;
  explicit Group(const DeclaredGroup& declared) : declared_(&declared) {}

  const DeclaredGroup* declared_;
};

}  // namespace ranksweep
