#pragma once

#include "core/results.hpp"

// The warnings that a row can have. docs/method.md says when each is given.
namespace ranksweep {

struct WarningKind {
  const char* code;
  /// The two halves of the message. Each is empty where it differs from case to case.
  const char* cause = "";
  const char* remedy = "";
};

inline constexpr WarningKind warning_kinds[]{
    // Where the ranks run.
    {"oversubscribed", "there are more ranks than cores, so times include waiting for a core",
     "use fewer ranks"},
    {"cpu_quota", "a cgroup's CPU quota is less than a core for each rank, so times include pauses",
     "raise the container's or the job's limit"},
    {"few_cpus",
     "across hosts each rank keeps three threads busy, but it has fewer CPUs, so times may include "
     "waiting for a CPU",
     "give each rank more CPUs, as with Slurm's --cpus-per-task=3"},
    {"gpus_isolated",
     "each rank sees one GPU and cannot reach the others of its host, so NCCL may not use NVLink",
     "under Slurm, ask for --gpus-per-node in place of --gpus-per-task or --gpu-bind"},
    {"nccl_over_network",
     "some ranks of this job are on one GPU or on MIG slices of one, so NCCL goes through the "
     "network between all ranks",
     "for its usual times, give each rank a whole GPU"},
    {"nccl_sockets", "NCCL fell back to TCP sockets between the hosts",
     "check the RDMA devices and NCCL's network plugin, or set NCCL_NET=Socket if the hosts have "
     "no faster network"},
    {"gpu_shared", "ranks take turns on a GPU, so only the checks mean anything",
     "for times, drop --share-gpus"},
    {"throttled", "", "check its cooling and power limit, or lock its clocks lower"},
    // The samples.
    {"noisy", "", "raise --launches (inside a job, --max-time), or stop other work on the machine"},
    {"straggler", "over 10% slower than the fastest rank in nearly every sample",
     "check the clocks, load and links of that rank"},
    {"cache_not_cold",
     "the cache is partly warm, since there is too little memory to keep the buffers out of it",
     "free some memory, or lower --batch"},
    {"host_bound", "the device was idle for over a third of the time"},
    {"busy_unavailable"},
    {"launch_delay", "kernel launches block, so samples include the host's delay",
     "run without a profiler and without CUDA_LAUNCH_BLOCKING, or lower --batch"},
    {"host_nodes",
     "the graph has host callbacks, as NCCL's graphs do across a network, so samples include the "
     "host's delays",
     "compare with --mode eager"},
    {"skew", "ranks start some microseconds apart, which matters in a graph replay this short",
     "raise --batch"},
    // What a variant does.
    {"not_symmetric"},
    {"unsafe_ll128", "", "leave the protocol to NCCL, or name LL or Simple"},
    {"branches_in_order",
     "on CPU ranks, parallel branches run one after the other, so nothing overlaps",
     "use --backend cuda"},
    {"concurrent_communicators", "parallel branches use two NCCL communicators, which can deadlock",
     "add --env NCCL_LAUNCH_ORDER_IMPLICIT=1, which needs NCCL 2.26"},
    {"not_finite", "", "look at the outputs with --stats"},
    // Merged and imported rows.
    {"skipped_later"},
    {"below_floor"},
    {"repeats_differ"},
    {"check_failed", "the footer reports wrong values, but no cell shows where they were"}};

/// Looks a code up in the table at compile time, so that an unknown one does not compile.
struct WarningCode {
  consteval WarningCode(const char* code) {
    while (std::string_view(kind->code) != code) ++kind;
  }
  const WarningKind* kind = warning_kinds;
};

/// The message is "CAUSE; REMEDY". A half that is left empty comes from the table.
inline Warning make_warning(WarningCode code, std::string cause = "", std::string remedy = "") {
  if (cause.empty()) cause = code.kind->cause;
  if (remedy.empty()) remedy = code.kind->remedy;
  return {code.kind->code, remedy.empty() ? cause : cause + "; " + remedy};
}

}  // namespace ranksweep
