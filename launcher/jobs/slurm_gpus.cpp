#include "launcher/jobs/slurm_gpus.hpp"

#include <algorithm>
#include <cstdlib>

#include "core/text.hpp"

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

}  // namespace

std::optional<std::string> gpus_per_node_of_tasks(const Variables& variables) {
  // As in "8(x2),4".
  std::vector<std::int64_t> tasks;
  for (const std::string& nodes : split(value_of(variables, "SLURM_TASKS_PER_NODE"), ','))
    tasks.push_back(parse_integer(nodes.substr(0, nodes.find('('))).value_or(0));
  const std::int64_t fewest = tasks.empty() ? 0 : std::ranges::min(tasks);

  std::vector<std::string> per_node;
  for (const std::string& gpus : gpus_of_a_task(variables)) {
    const std::size_t count_at = gpus.rfind(':') + 1;
    const std::int64_t count = fewest * parse_integer(gpus.substr(count_at)).value_or(0);
    if (count > 0) per_node.push_back(fmt::format("{}{}", gpus.substr(0, count_at), count));
  }
  if (per_node.empty()) return std::nullopt;
  return join(per_node, ",");
}

std::string unbind_slurm_gpus() {
  std::vector<std::string> changes;
  if (const auto per_node = gpus_per_node_of_tasks(all_variables())) {
    // Merely unset, these would come back from the allocation itself.
    for (const char* name : {"SLURM_GPUS_PER_TASK", "SLURM_TRES_PER_TASK", "SLURM_GPUS"})
      unsetenv(name);
    setenv("SLURM_GPUS_PER_NODE", per_node->c_str(), 1);
    changes.push_back(fmt::format("--gpus-per-node={} in place of --gpus-per-task", *per_node));
  }
  if (variable("SLURM_GPU_BIND") || variable("SLURM_TRES_BIND")) {
    unsetenv("SLURM_GPU_BIND");
    unsetenv("SLURM_TRES_BIND");
    changes.emplace_back("no --gpu-bind");
  }
  if (changes.empty()) return "";
  return fmt::format("so that ranks reach each other's GPUs, Slurm's steps get {}",
                     join(changes, ", and "));
}

}  // namespace ranksweep
