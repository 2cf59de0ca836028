#pragma once

#include <functional>

#include "collectives/control.hpp"
#include "worker/messages/journal.hpp"
#include "worker/messages/rank_state.hpp"

namespace ranksweep {

/// A variable that keeps Open MPI from searching for PCI devices, which takes a quarter of a launch
/// on one host. A rank drops it once MPI has started, since NCCL's plugins do need those devices.
inline constexpr std::pair no_device_search{"HWLOC_COMPONENTS",
                                            "-linuxio,-pci,-opencl,-gl,-cuda,-nvml"};

/// Probes this host's CPUs and GPUs, and the version of the NCCL that ranks would use.
Machine describe_host(bool look_for_gpus, const std::string& nccl_library, bool is_in_job = false);

/// Takes what a job finds. It is called on rank 0 alone.
using Report = std::function<void(JournalRecord)>;

/// Collective. Makes this thread a rank for the job's cases, without MPI or a watchdog. After a
/// throw the ranks are out of step, and several ranks on GPUs keep the memory that they held.
void run_job_here(const JobSpec& spec, const Control& control, Progress& progress,
                  const Report& report);

/// The main loop of a rank that a watchdog has started. It joins the other ranks, and carries out
/// jobs until there are no more. Any error that the ranks cannot vote on ends the process.
void serve_jobs();

}  // namespace ranksweep
