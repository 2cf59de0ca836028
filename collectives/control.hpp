#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "collectives/sync_position.hpp"

namespace ranksweep {

/// How ranks agree on things: always MPI, always host memory. What involves other ranks is
/// collective.
class Control {
 public:
  /// Starts MPI and returns all ranks.
  static Control start();
  static void finish();
  static std::string library_version();

  int rank() const { return rank_; }
  int size() const { return size_; }
  int job_rank() const { return job_rank_; }
  bool is_root() const { return rank_ == 0; }

  void barrier() const;
  /// Sleeps while it waits. After false, this rank can make no further call.
  bool barrier_within(std::chrono::duration<double> patience = std::chrono::years(1)) const;
  std::string broadcast(std::string text) const;
  /// Every rank's text on the root; nothing elsewhere.
  std::vector<std::string> gather(const std::string& text) const;
  std::vector<std::string> all_gather(const std::string& text) const;
  std::vector<int> all_gather(int number) const;
  /// The first rank's that is not empty.
  std::string first_of(const std::string& text) const;
  void maximize(std::span<double> values) const;
  void add_up(std::span<double> values) const;
  double sum(double value) const;
  double max(double value) const;
  double min(double value) const { return -max(-value); }
  bool all(bool condition) const { return min(condition ? 1 : 0) > 0; }

  /// Nothing on the other ranks.
  std::optional<Control> first_ranks(int count) const;
  /// The ranks on this host.
  Control same_host() const;
  /// The ranks that pass the same colour. Groups go their own ways, so their calls are no sync
  /// points of the job.
  Control split(int color) const;

  /// Lets MPI move what others may be waiting for. Not collective.
  void make_progress() const;

  /// Before a call that waits for these ranks by other means than this class.
  void enter_sync_point() const {
    if (counts_sync_points_) sync_position.enter_sync_point();
  }

  /// Points to the MPI_Comm.
  const void* native() const { return communicator_.get(); }

 private:
  explicit Control(std::shared_ptr<const void> communicator);
  std::vector<std::string> collect(const std::string& text, bool on_all_ranks) const;

  std::shared_ptr<const void> communicator_;
  int rank_ = 0;
  int size_ = 0;
  int job_rank_ = 0;
  bool counts_sync_points_ = true;
};

}  // namespace ranksweep
