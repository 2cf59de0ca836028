#pragma once

#include <map>
#include <memory>

#include "worker/messages/rank_state.hpp"
#include "worker/resources/groups.hpp"
#include "worker/resources/monitor.hpp"
#include "worker/resources/pool.hpp"

namespace ranksweep {

/// A compiler gives no sign of progress, so code that may start one gets this many hang timeouts.
constexpr double compile_patience = 10;

/// How a rank opens NCCL.
struct NcclSettings {
  NcclLogging logging;
  /// A variable and its value, which is set unless the user has set it.
  std::pair<const char*, const char*> default_variable;
};

/// What one rank holds for the length of a launch. Making and destroying it are collective.
class Rank {
 public:
  Rank(const JobSpec& spec, Control control, Progress& progress, NcclSettings nccl);
  Rank(const Rank&) = delete;
  Rank& operator=(const Rank&) = delete;

  const JobSpec& spec() const { return spec_; }
  const Method& method() const { return spec_.method; }
  const Control& control() const { return control_; }
  const Placement& placement() const { return placement_; }
  Device& device() { return *device_; }
  /// The fewest SMs that any rank has to itself.
  unsigned sm_count() const { return sm_count_; }
  Monitor& monitor() { return *monitor_; }
  /// Number 0 is the main stream; the others are for branches.
  Stream& stream(std::size_t number = 0);
  /// Opens the library on first use, which involves no other rank.
  Library& library(const LibraryChoice& choice = {});
  RankGroups& groups() { return groups_; }
  /// What a benchmark takes for the world: all ranks, or with --split this rank's group.
  RankGroup& world() { return world_; }
  Pool& pool() { return pool_; }
  /// False for CPU ranks that were started without MPI, which is their library.
  bool has_library() const { return placement_.gpu || control_.has_mpi(); }

  /// Collective. An all-reduce of one element, which holds each GPU until the last one is ready.
  const Enqueue& aligning_all_reduce();
  /// A barrier before calls that the host's clock times. Ranks leave it within microseconds.
  void start_together();

  /// Loads a kernel of the build `label` from the cache, once. Ranks never compile.
  LoadedKernel& kernel(const KernelSpec& spec, const std::string& label = "");
  /// Tells the launcher and any profiler what comes next. Never inside a timed region.
  void enter(Phase phase, std::size_t row);
  void note_progress() { progress_.note_progress(); }
  /// What comes next may take this much longer than the hang timeout.
  void allow(double seconds) { progress_.allow(allowed_seconds_ = seconds); }
  void allow_compiling() { allow((compile_patience - 1) * spec_.hang_seconds); }
  /// When a wait gives up by itself: later than the launcher, whose diagnosis is better.
  double deadline_seconds() const { return 2 * spec_.hang_seconds + 10 + allowed_seconds_; }

  /// Ranges for a profiler: a case, and within it a phase.
  void begin_case(const std::string& name);
  void end_case();

 private:
  std::unique_ptr<Library> open_library(const LibraryChoice& choice);

  const JobSpec& spec_;
  Control control_;
  Progress& progress_;
  NcclSettings nccl_;
  double allowed_seconds_ = 0;
  Placement placement_;
  // Destroyed from the bottom up: all that lives on the device goes before it does.
  std::unique_ptr<Device> device_;
  unsigned sm_count_;
  std::unique_ptr<Monitor> monitor_;
  std::vector<std::shared_ptr<Stream>> streams_;
  std::map<std::string, std::unique_ptr<LoadedKernel>> kernels_;
  std::map<LibraryChoice, std::unique_ptr<Library>> libraries_;
  Memory aligning_element_;
  Enqueue aligning_all_reduce_;
  RankGroups groups_;
  RankGroup& world_;
  Pool pool_;
};

}  // namespace ranksweep
