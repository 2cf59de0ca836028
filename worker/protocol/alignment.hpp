#pragma once

#include "worker/resources/rank.hpp"

namespace ranksweep {

/// Holds each GPU of the job until the last one is ready, so that groups contend and no sample
/// includes a late rank's delay. Making and releasing it are collective.
class Alignment {
 public:
  explicit Alignment(Rank& rank);

  void enqueue() const { enqueue_(); }
  /// Ranks leave an all-reduce one after another, microseconds apart.
  bool leaves_skew() const { return leaves_skew_; }
  void release() const { arena_.release(); }

 private:
  bool use_peer_barrier(Rank& rank);
  void use_all_reduce(Rank& rank);

  Arena arena_;
  Memory element_;
  Enqueue enqueue_ = [] {};
  bool leaves_skew_ = false;
};

}  // namespace ranksweep
