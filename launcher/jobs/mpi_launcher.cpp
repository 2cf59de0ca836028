#include "launcher/jobs/mpi_launcher.hpp"

#include <unistd.h>

#include <algorithm>

#include "core/errors.hpp"
#include "core/program.hpp"
#include "launcher/jobs/watchdog.hpp"
#include "launcher/sweep/mpi_settings.hpp"
#include "worker/worker.hpp"

namespace ranksweep {
namespace {

void append(Arguments& words, const Arguments& more) {
  words.insert(words.end(), more.begin(), more.end());
}

Variables variables_starting_with(const std::vector<std::string>& prefixes) {
  Variables variables = all_variables();
  std::erase_if(variables, [&](const auto& entry) {
    return std::ranges::none_of(
        prefixes, [&](const auto& prefix) { return entry.first.starts_with(prefix); });
  });
  return variables;
}

Arguments forwarding_arguments(const Variables& wanted) {
  Variables forwarded =
      variables_starting_with({"NCCL_", "CUDA_", "UCX_", "FI_", "OMP_", "OPENBLAS_", "RANKSWEEP_",
                               "LD_LIBRARY_PATH", "LD_PRELOAD"});
  forwarded.merge(variables_starting_with(this_program().variable_prefixes));
  if (!this_program().words.empty()) forwarded.merge(variables_starting_with({"PYTHON"}));
  // Slurm gives each node its own.
  if (variable("SLURM_JOB_ID")) forwarded.erase("CUDA_VISIBLE_DEVICES");
  forwarded.insert(wanted.begin(), wanted.end());
  Arguments words;
  for (const auto& [name, value] : forwarded) append(words, {"-x", name});
  return words;
}

bool needs_only_shared_memory(const RankSpread& spread, const MpiSettings& user) {
  return spread.hosts.empty() && !user.has("pml") && !user.has("btl") && !user.has("mtl");
}

Arguments mpirun_arguments(const MpiSettings& user, const RankSpread& spread,
                           const Variables& variables) {
  // Slots are counted here, and ranks bind themselves within the caller's affinity.
  Arguments words{"-np", std::to_string(spread.ranks), "--stdin", "0", "--oversubscribe"};
  if (!user.binds_ranks()) append(words, {"--bind-to", "none"});
  if (spread.is_oversubscribed && !user.has("mpi_yield_when_idle")) {
    append(words, {"--mca", "mpi_yield_when_idle", "1"});
  }
  if (spread.hosts.empty()) {
    // Not probing for networks halves the start-up time.
    if (needs_only_shared_memory(spread, user)) {
      append(words, {"--mca", "pml", "ob1", "--mca", "btl", "self,vader"});
    }
    if (!user.has("osc")) append(words, {"--mca", "osc", "sm"});
    return words;
  }
  Arguments hosts;
  for (const HostSlots& host : spread.hosts)
    hosts.push_back(fmt::format("{}:{}", host.name, *host.slots));
  append(words, {"--host", join(hosts, ",")});
  append(words, forwarding_arguments(variables));
  return words;
}

Arguments srun_arguments(const RankSpread& spread, const fs::path& node_list) {
  // No --nodes: an arbitrary distribution takes their number from the list.
  Arguments words{fmt::format("--ntasks={}", spread.ranks),
                  "--nodelist=" + node_list.string(),
                  "--distribution=arbitrary",
                  "--whole",
                  "--overcommit",
                  "--cpu-bind=none",
                  "--kill-on-bad-exit=1",
                  "--input=0",
                  "--export=ALL"};
  if (!variable("SLURM_MPI_TYPE")) words.emplace_back("--mpi=pmix");
  return words;
}

/// A rebuild during a sweep replaces the file, but on this host the old one can still be reached.
fs::path worker_executable(const RankSpread& spread) {
  fs::path path = own_executable();
  if (fs::exists(path) || !this_program().words.empty()) return path;
  if (spread.hosts.empty()) return fmt::format("/proc/{}/exe", getpid());
  throw Error("this executable was replaced during the sweep, so other hosts cannot run it");
}

}  // namespace

fs::path find_launcher(MpiLauncher launcher) {
  if (const auto path = find_program(std::string(name_of(launcher)))) return *path;
  if (launcher == MpiLauncher::srun) throw Error("srun is not on PATH; is this a Slurm cluster?");
  throw Error(
      "mpirun is not on PATH; install Open MPI (apt install openmpi-bin), or load its module");
}

std::string node_of_each_rank(const RankSpread& spread) {
  std::string lines;
  for (const HostSlots& host : spread.hosts) {
    for (int rank = 0; rank < *host.slots; ++rank) lines += host.name + '\n';
  }
  return lines;
}

Command launcher_command(const JobOptions& options, const RankSpread& spread,
                         const Variables& variables, const fs::path& node_list) {
  Command command{.words = {find_launcher(options.launcher)}, .variables = variables};
  const MpiSettings user(options.launcher_arguments, variables);
  if (options.launcher == MpiLauncher::mpirun) {
    append(command.words, mpirun_arguments(user, spread, variables));
    // An argument of the user's may place ranks by their distance to a device.
    if (needs_only_shared_memory(spread, user) && options.launcher_arguments.empty() &&
        !user.has("rmaps_base_mapping_policy") && !variable(no_device_search.first))
      command.variables.insert(no_device_search);
    if (geteuid() == 0) {
      command.variables.insert(
          {{"OMPI_ALLOW_RUN_AS_ROOT", "1"}, {"OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"}});
    }
  } else {
    append(command.words, srun_arguments(spread, node_list));
    if (spread.is_oversubscribed && !user.has("mpi_yield_when_idle")) {
      command.variables["OMPI_MCA_mpi_yield_when_idle"] = "1";
    }
  }
  append(command.words, options.launcher_arguments);
  const char* rank =
      options.launcher == MpiLauncher::srun ? "SLURM_PROCID" : "OMPI_COMM_WORLD_RANK";
  append(command.words, watched_rank_command(Starter::ranksweep, rank, options.wrapper,
                                             worker_executable(spread)));
  return command;
}

}  // namespace ranksweep
