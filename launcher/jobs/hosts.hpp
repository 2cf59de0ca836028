#pragma once

#include <string>
#include <vector>

#include "launcher/sweep/spec.hpp"

namespace ranksweep {

/// "a,b", "a:4,b:4", "node[01-04,9]" or "a,a,b": a name that comes again adds to its slots.
std::vector<HostSlots> parse_host_lists(const std::vector<std::string>& lists);
/// Lines of "name", "name:4" or "name slots=4", with # comments. `path` is for messages.
std::vector<HostSlots> parse_hostfile(std::string_view text, const std::string& path);

/// Fills hosts in order, each up to its `slots`. Ranks beyond all slots go round the hosts. Hosts
/// that get none are left out.
std::vector<HostSlots> spread_ranks(std::vector<HostSlots> hosts, int world_size);

// The Slurm allocation that this process is in, and the variables that its steps inherit.

/// False in a batch script, and in the shell of salloc.
bool is_in_slurm_step();
/// The only task of a step that is no interactive shell.
bool is_lone_slurm_task();

/// The nodes to use. None outside an allocation, and for a lone task, which keeps to its own.
std::vector<HostSlots> slurm_hosts();

/// What --gpus-per-node gives a step the GPUs of an allocation's smallest node: "8" or "h100:8".
/// Nothing unless the allocation's `variables` ask for GPUs by the task or for the whole job.
std::optional<std::string> gpus_per_node(const Variables& variables);

/// Makes the steps that this process starts, also through mpirun, run beside its own, and see all
/// of a node's GPUs. Returns what the user should know, if anything.
std::string prepare_slurm_steps();
/// Keeps mpirun from taking the allocation's nodes for this host.
void hide_slurm_from_mpirun();

}  // namespace ranksweep
