#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace ranksweep {

/// How many calls that wait for other ranks this process has entered. It is equal on ranks that
/// are in step, so the lowest count points to the rank that the others wait for.
inline std::atomic<std::uint64_t> sync_points_entered{0};

inline void enter_sync_point() {
  // Only one thread writes it, which spares timed calls a locked instruction.
  sync_points_entered.store(sync_points_entered.load(std::memory_order_relaxed) + 1,
                            std::memory_order_relaxed);
}

/// How ranks agree on things: always MPI, always host memory. All but `rank`, `size` and `native`
/// are collective.
class Control {
 public:
  /// Starts MPI and returns all ranks.
  static Control start();
  static void finish();
  static std::string library_version();

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool is_root() const { return rank_ == 0; }

  void barrier() const;
  std::string broadcast(std::string text) const;
  /// Like `broadcast`, but ranks sleep until the root has come, and leave its cores alone.
  std::string broadcast_patiently(std::string text) const;
  /// Every rank's text on the root; nothing elsewhere.
  std::vector<std::string> gather(const std::string& text) const;
  std::vector<std::string> all_gather(const std::string& text) const;
  void maximize(std::span<double> values) const;
  double max(double value) const;
  double min(double value) const { return -max(-value); }
  bool all(bool condition) const { return min(condition ? 1 : 0) > 0; }

  /// Nothing on the other ranks.
  std::optional<Control> first_ranks(int count) const;
  /// The ranks on this host.
  Control same_host() const;

  /// Points to the MPI_Comm.
  const void* native() const { return communicator_.get(); }

 private:
  explicit Control(std::shared_ptr<const void> communicator);
  std::vector<std::string> collect(const std::string& text, bool on_all_ranks) const;

  std::shared_ptr<const void> communicator_;
  int rank_ = 0;
  int size_ = 0;
};

}  // namespace ranksweep
