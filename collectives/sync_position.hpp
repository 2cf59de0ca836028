#pragma once

#include <atomic>
#include <cstdint>

namespace ranksweep {

/// How far this process has come in the calls that wait for other ranks. After a hang, the ranks'
/// positions show whom the others wait for. One thread writes it, with plain stores, which spares
/// timed calls a locked instruction.
class SyncPosition {
 public:
  /// For a call that does not wait for one whole group.
  static constexpr std::uint64_t no_group = UINT64_MAX;

  struct Snapshot {
    /// The harness's own calls, which all ranks of the job make alike.
    std::uint64_t sync_points = 0;
    /// The benchmark's calls since the last of those, and the group of the latest.
    std::uint64_t calls = 0;
    std::uint64_t group = 0;
    bool is_in_call = false;
  };

  void enter_sync_point() {
    sync_points_.store(sync_points_.load(relaxed) + 1, relaxed);
    calls_.store(0, relaxed);
    note_device_idle();
  }

  template <typename Call>
  void make_call(std::uint64_t group, const Call& call) {
    calls_.store(calls_.load(relaxed) + 1, relaxed);
    group_.store(group, relaxed);
    stage_.store(Stage::inside, relaxed);
    call();
    stage_.store(Stage::queued, relaxed);
  }

  /// On a GPU, a call returns at once, and the waiting comes later.
  void note_device_busy() {
    if (stage_.load(relaxed) == Stage::queued) stage_.store(Stage::inside, relaxed);
  }
  void note_device_idle() { stage_.store(Stage::outside, relaxed); }

  void restart() { sync_points_ = 0; }
  Snapshot snapshot() const { return {sync_points_, calls_, group_, stage_ == Stage::inside}; }

 private:
  enum class Stage { outside, inside, queued };
  static constexpr auto relaxed = std::memory_order_relaxed;

  std::atomic<std::uint64_t> sync_points_ = 0;
  std::atomic<std::uint64_t> calls_ = 0;
  std::atomic<std::uint64_t> group_ = 0;
  std::atomic<Stage> stage_ = Stage::outside;
};

inline SyncPosition sync_position;

}  // namespace ranksweep
