#pragma once

#include <optional>
#include <vector>

#include "collectives/control.hpp"
#include "kernels/device.hpp"
#include "kernels/machine.hpp"
#include "worker/messages/job_spec.hpp"

namespace ranksweep {

/// The hardware that a rank runs on.
struct Placement {
  RankPlacement record;
  /// What its kernels were compiled for.
  std::string architecture;
  std::optional<Gpu> gpu;
  int visible_gpus = 0;
  int ranks_on_gpu = 0;
  int ranks_on_host = 0;
  /// For each rank of the job, the first rank on its host.
  std::vector<int> hosts;
  /// The warnings that it adds to every row; the same on all ranks.
  std::vector<Warning> warnings;
};

/// Applies NCCL_TESTS_DEVICE. Inside a job that the user has started, only that GPU is kept.
/// Otherwise the GPUs after it are kept too.
void keep_chosen_gpus(Machine& machine, bool is_in_job);

/// Picks this rank's GPU or core, and binds the process. Collective.
Placement bind_rank(const JobSpec& spec, const Control& control);
/// Where each rank is shown one GPU, tries whether a host's ranks reach each other. Collective.
void warn_of_hidden_peers(Placement& placement, const Control& control, Device& device,
                          Stream& stream);

}  // namespace ranksweep
