#include "launcher/jobs/slurm.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/errors.hpp"
#include "launcher/jobs/hosts.hpp"

namespace ranksweep {
namespace {

std::string value_of(const Variables& variables, const char* name) {
  return variables.contains(name) ? variables.at(name) : "";
}

/// "1" or "h100:1" for each type of GPU.
std::vector<std::string> gpus_of_a_task(const Variables& variables) {
  const std::string plain = value_of(variables, "SLURM_GPUS_PER_TASK");
  if (!plain.empty()) return split(plain, ',');
  // As in "cpu=4,gres/gpu:h100=1". The separators differ between releases.
  std::vector<std::string> gpus;
  for (std::string item : split(value_of(variables, "SLURM_TRES_PER_TASK"), ',')) {
    std::ranges::replace(item, '=', ':');
    std::ranges::replace(item, '/', ':');
    constexpr std::string_view prefix = "gres:gpu:";
    if (item.starts_with(prefix)) gpus.push_back(item.substr(prefix.size()));
  }
  return gpus;
}

/// With each type's count changed; nothing if none is left.
template <typename Change>
std::optional<std::string> recounted(const std::vector<std::string>& types, Change change) {
  std::vector<std::string> changed;
  for (const std::string& gpus : types) {
    const std::size_t count_at = gpus.rfind(':') + 1;
    const std::int64_t count = change(parse_integer(gpus.substr(count_at)).value_or(0));
    if (count > 0) changed.push_back(fmt::format("{}{}", gpus.substr(0, count_at), count));
  }
  return changed.empty() ? std::nullopt : std::optional(join(changed, ","));
}

/// What srun gave this task would pass for the settings of its children.
void leave_slurm_step() {
  if (!is_in_slurm_step()) return;
  for (const auto& [name, value] : all_variables()) {
    const bool is_of_task = name.starts_with("PMIX_") || name.starts_with("PMI_") ||
                            name.starts_with("SLURM_CPU_BIND") || name.starts_with("SLURM_PTY_");
    if (is_of_task && !name.starts_with("PMIX_MCA_")) unsetenv(name.c_str());
  }
  setenv("SLURM_OVERLAP", "1", 1);
}

}  // namespace

bool is_in_slurm_step() {
  // Slurm's own steps have numbers near 2^32.
  return parse_integer(variable("SLURM_STEP_ID").value_or("")).value_or(INT64_MAX) <= INT32_MAX;
}

bool is_lone_slurm_task() {
  return is_in_slurm_step() && variable("SLURM_STEP_NUM_TASKS") == "1" &&
         !variable("SLURM_PTY_PORT");
}

std::vector<HostSlots> slurm_hosts() {
  if (is_lone_slurm_task()) return {};
  if (const auto parts = parse_integer(variable("SLURM_HET_SIZE").value_or("")); parts > 1) {
    throw Error(
        "this Slurm job is heterogeneous, with {} parts; put `srun --het-group=0-{} --mpi=pmix` in "
        "front, or name the nodes of its first part with --host",
        *parts, *parts - 1);
  }
  const auto nodes = variable("SLURM_JOB_NODELIST");
  return nodes ? parse_host_lists({*nodes}) : std::vector<HostSlots>{};
}

std::optional<std::string> gpus_per_node(const Variables& variables) {
  // As in "8(x2),4".
  std::vector<std::int64_t> tasks;
  for (const std::string& nodes : split(value_of(variables, "SLURM_TASKS_PER_NODE"), ','))
    tasks.push_back(parse_integer(nodes.substr(0, nodes.find('('))).value_or(0));
  const std::int64_t fewest = tasks.empty() ? 0 : std::ranges::min(tasks);
  if (auto gpus = recounted(gpus_of_a_task(variables), [&](auto count) { return fewest * count; }))
    return gpus;

  const auto nodes = parse_integer(value_of(variables, "SLURM_JOB_NUM_NODES")).value_or(1);
  if (nodes < 2 || variables.contains("SLURM_GPUS_PER_NODE")) return std::nullopt;
  const auto here = parse_integer(value_of(variables, "SLURM_GPUS_ON_NODE"));
  return recounted(split(value_of(variables, "SLURM_GPUS"), ','), [&](std::int64_t total) {
    return here && here < total ? std::min(*here, (total - *here) / (nodes - 1)) : total / nodes;
  });
}

void hide_slurm_from_mpirun() {
  leave_slurm_step();
  for (const char* name : {"SLURM_JOBID", "SLURM_NODELIST"}) unsetenv(name);
}

std::string prepare_slurm_steps() {
  leave_slurm_step();
  std::vector<std::string> changes;
  if (const auto per_node = gpus_per_node(all_variables())) {
    changes.push_back(
        fmt::format("--gpus-per-node={} in place of {}", *per_node,
                    gpus_of_a_task(all_variables()).empty() ? "--gpus" : "--gpus-per-task"));
    // Merely unset, these would come back from the allocation itself.
    for (const char* name : {"SLURM_GPUS_PER_TASK", "SLURM_TRES_PER_TASK", "SLURM_GPUS"})
      unsetenv(name);
    setenv("SLURM_GPUS_PER_NODE", per_node->c_str(), 1);
  }
  if (variable("SLURM_GPU_BIND") || variable("SLURM_TRES_BIND")) {
    unsetenv("SLURM_GPU_BIND");
    unsetenv("SLURM_TRES_BIND");
    changes.emplace_back("no --gpu-bind");
  }
  if (changes.empty()) return "";
  return fmt::format("so that ranks see all of a node's GPUs, Slurm's steps get {}",
                     join(changes, ", and "));
}

}  // namespace ranksweep
