#pragma once

#include <set>

#include "launcher/jobs/enclosing_job.hpp"
#include "launcher/jobs/mpi_launcher.hpp"
#include "launcher/jobs/supervisor.hpp"

namespace ranksweep {

/// The most ranks there can be, and why.
struct Capacity {
  int ranks = max_world_size;
  std::string reason = {};
};

/// The hosts that ranks run on: what they have, and the way to get a job carried out there.
class Cluster {
 public:
  /// Looks at the hosts, through a launch unless this one is all there is, and picks the back end.
  Cluster(const Selection& selection, JobOptions options, EnclosingJob* enclosing,
          Console& console);

  Backend backend() const { return backend_; }
  Capacity capacity() const;
  /// What kernels must be compiled for.
  std::set<std::string> architectures() const;
  std::optional<std::size_t> least_gpu_memory() const;
  /// Hosts, devices and their versions.
  Environment environment() const;
  bool can_relaunch() const { return enclosing_ == nullptr; }

  /// What `launch` would run, with a stand-in for the job's file.
  Command command_for(int world_size, const Variables& variables) const;
  /// Fills in what the job says of the job, and sees it through.
  LaunchEnd launch(JobSpec spec, const LaunchListener& listener);

 private:
  void probe_hosts(const Selection& selection);
  void choose_backend(std::optional<Backend> wanted);
  std::vector<HostSlots> slots() const;
  RankSpread spread(int world_size) const;

  JobOptions options_;
  EnclosingJob* enclosing_;
  Console& console_;
  fs::path work_directory_;
  /// Of the latest launch. Ranks end when it goes, which inside a job must wait for the report.
  std::optional<TemporaryDirectory> launch_directory_;
  Backend backend_ = Backend::host;
  /// One for each host; inside a job, one for each rank.
  std::vector<Machine> machines_;
};

}  // namespace ranksweep
