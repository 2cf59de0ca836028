#pragma once

#include "collectives/control.hpp"
#include "launcher/sweep/executor.hpp"
#include "launcher/sweep/spec.hpp"
#include "worker/messages/rank_state.hpp"

namespace ranksweep {

/// The executor whose ranks are the callers themselves. Each rank of `control` runs the same sweep,
/// which must have one job, and rank 0's sweep gets the rows. Errors are thrown, and not blamed on
/// a row.
class InProcess final : public Executor {
 public:
  /// Collective. `gpu` is CUDA's number for this rank's GPU; without one, it is a CPU rank.
  InProcess(JobOptions options, Control control, std::optional<int> gpu, Progress& progress);

  Backend backend() const override { return gpu_ ? Backend::cuda : Backend::host; }
  Capacity capacity() const override { return {control_.size()}; }
  std::set<std::string> architectures() const override { return {architecture_}; }
  Environment environment() const override { return environment_; }
  bool can_relaunch() const override { return false; }
  JobEnd run_job(JobSpec spec, const JobListener& listener) override;

 private:
  JobOptions options_;
  Control control_;
  std::optional<int> gpu_;
  Progress& progress_;
  std::string architecture_;
  Environment environment_;
};

}  // namespace ranksweep
