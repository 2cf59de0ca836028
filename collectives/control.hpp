#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "collectives/sync_position.hpp"

namespace ranksweep {

/// The collective operations on host memory that a `Control` is built from.
class Transport {
 public:
  enum class Reduction { max, sum };

  virtual ~Transport() = default;

  /// Ranks leave it as nearly together as they can, since timed calls follow.
  virtual void barrier() = 0;
  /// A barrier that sleeps while it waits. False on a timeout, after which no call may follow.
  virtual bool barrier_within(std::chrono::duration<double> timeout) = 0;
  /// Rank 0's text, on all ranks.
  virtual std::string broadcast(std::string text) = 0;
  /// Every rank's text: on all ranks, or else on rank 0 and nothing on the others.
  virtual std::vector<std::string> gather(const std::string& text, bool to_all) = 0;
  virtual void all_reduce(std::span<double> values, Reduction reduction) = 0;
  /// The ranks that pass the same colour, in their order here.
  virtual std::shared_ptr<Transport> split(int color) = 0;
  /// The ranks that can share memory with this one, in their order here.
  virtual std::shared_ptr<Transport> same_host() = 0;
  /// Moves messages that others may be waiting for. Not collective.
  virtual void make_progress() {}

  int rank = 0;
  int size = 1;
};

/// A handle by which a set of ranks agree on things. What involves other ranks is collective.
class Control {
 public:
  /// `job` holds all ranks of the job.
  explicit Control(std::shared_ptr<Transport> job) : transport_(std::move(job)) {}
  /// A job of this process only. It does not start MPI.
  static Control single_process();
  /// Starts MPI and returns all ranks. Support for threads makes Open MPI take locks in the very
  /// calls that are timed.
  static Control start_mpi(bool with_threads = false);
  static void finish_mpi();
  /// The name and version of the MPI library, which need not have been started.
  static std::string library_version();

  bool has_mpi() const;
  int rank() const { return transport_->rank; }
  int size() const { return transport_->size; }
  int job_rank() const { return job_rank_; }
  bool is_root() const { return rank() == 0; }

  void barrier() const { enter().barrier(); }
  bool barrier_within(std::chrono::duration<double> timeout = std::chrono::years(1)) const {
    return enter().barrier_within(timeout);
  }
  std::string broadcast(std::string text) const { return enter().broadcast(std::move(text)); }
  /// Every rank's text on the root; nothing elsewhere.
  std::vector<std::string> gather(const std::string& text) const {
    return enter().gather(text, false);
  }
  std::vector<std::string> all_gather(const std::string& text) const {
    return enter().gather(text, true);
  }
  std::vector<int> all_gather(int number) const;
  /// The text of the first rank whose text is not empty.
  std::string first_of(const std::string& text) const;
  void maximize(std::span<double> values) const {
    enter().all_reduce(values, Transport::Reduction::max);
  }
  void add_up(std::span<double> values) const {
    enter().all_reduce(values, Transport::Reduction::sum);
  }
  double sum(double value) const;
  double max(double value) const;
  double min(double value) const { return -max(-value); }
  bool all(bool condition) const { return min(condition ? 1 : 0) > 0; }

  /// The first `count` ranks; nothing on the other ranks.
  std::optional<Control> first_ranks(int count) const;
  Control same_host() const { return subset(enter().same_host(), true); }
  /// The ranks that pass the same colour. Groups make different calls, so theirs are not counted
  /// as sync points of the job.
  Control split(int color) const { return subset(enter().split(color), false); }

  /// Call it before waiting for these ranks by other means than this class.
  void enter_sync_point() const {
    if (counts_sync_points_) sync_position.enter_sync_point();
  }
  Transport& transport() const { return *transport_; }

 private:
  Transport& enter() const {
    enter_sync_point();
    return *transport_;
  }
  Control subset(std::shared_ptr<Transport> ranks, bool counts_sync_points) const;

  std::shared_ptr<Transport> transport_;
  int job_rank_ = transport_->rank;
  bool counts_sync_points_ = true;
};

}  // namespace ranksweep
