#pragma once

#include <optional>
#include <string>

#include "core/process.hpp"

namespace ranksweep {

/// What --gpus-per-node gives a step the GPUs of all tasks of an allocation's smallest node: "8" or
/// "h100:8". Nothing unless the allocation's `variables` ask for GPUs by the task.
std::optional<std::string> gpus_per_node_of_tasks(const Variables& variables);

/// Makes the steps that this process starts, also through mpirun, see all of a node's GPUs. A rank
/// that Slurm confines to one cannot reach its peers. Returns what the user should know, if
/// anything.
std::string unbind_slurm_gpus();

}  // namespace ranksweep
