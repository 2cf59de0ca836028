#pragma once

#include <set>

#include "launcher/jobs/enclosing_job.hpp"
#include "launcher/jobs/job.hpp"
#include "launcher/jobs/mpi_launcher.hpp"

namespace ranksweep {

/// The executor that runs jobs through mpirun or srun, or in the job that encloses this process.
class Cluster final : public Executor {
 public:
  /// Looks at the hosts, through a job unless this one is all there is, and picks the back end.
  /// `enclosing` is null unless this process is rank 0 of someone else's job.
  Cluster(const SweepSpec& spec, EnclosingJob* enclosing, Console& console);

  Backend backend() const override { return backend_; }
  Capacity capacity() const override;
  std::set<std::string> architectures() const override;
  Environment environment() const override;
  bool can_relaunch() const override { return enclosing_ == nullptr; }
  JobEnd run_job(JobSpec spec, const JobListener& listener) override;

  std::optional<std::size_t> least_gpu_memory() const;
  /// The command that `run_job` would start, with a stand-in for srun's list of nodes.
  Command command_for(int world_size, const Variables& variables) const;

 private:
  void probe_hosts(const Selection& selection);
  void choose_backend(std::optional<Backend> wanted);
  std::vector<HostSlots> slots() const;
  RankSpread spread(int world_size) const;
  std::vector<ExpectedRank> expected_ranks(const RankSpread& ranks) const;

  JobOptions options_;
  SecretValues secrets_;
  EnclosingJob* enclosing_;
  Console& console_;
  Backend backend_ = Backend::host;
  /// One for each host; inside a job, one for each rank.
  std::vector<Machine> machines_;
  bool has_mentioned_output_ = false;
};

}  // namespace ranksweep
