#include "launcher/jobs/mpi_launcher.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "core/errors.hpp"
#include "core/program.hpp"
#include "launcher/jobs/job.hpp"
#include "launcher/sweep/mpi_settings.hpp"
#include "worker/messages/rank_state.hpp"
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
  // Slurm gives each node its wanted.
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
  Arguments words{"-np", std::to_string(spread.ranks), "--stdin", "none", "--oversubscribe"};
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

Arguments srun_arguments(const RankSpread& spread, const fs::path& directory) {
  // No --nodes: an arbitrary distribution takes their number from the list.
  Arguments words{fmt::format("--ntasks={}", spread.ranks),
                  "--nodelist=" + node_list_file(directory).string(),
                  "--distribution=arbitrary",
                  "--whole",
                  "--overcommit",
                  "--cpu-bind=none",
                  "--kill-on-bad-exit=1",
                  "--input=none",
                  "--export=ALL"};
  if (!variable("SLURM_MPI_TYPE")) words.emplace_back("--mpi=pmix");
  return words;
}

/// A rebuild during a sweep replaces the file, but on this host the old one can still be reached.
fs::path worker_executable(const RankSpread& spread) {
  fs::path path = own_executable();
  if (fs::exists(path)) return path;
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
                         const Variables& variables, const fs::path& spec) {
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
    append(command.words, srun_arguments(spread, spec.parent_path()));
    if (spread.is_oversubscribed && !user.has("mpi_yield_when_idle")) {
      command.variables["OMPI_MCA_mpi_yield_when_idle"] = "1";
    }
  }
  append(command.words, options.launcher_arguments);
  const Program& program = this_program();
  const fs::path executable = program.words.empty() ? worker_executable(spread) : program.helper;
  if (!options.wrapper.empty())
    append(command.words, {executable, wrapper_command, options.wrapper});
  append(command.words, program.command({worker_command, spec}, executable));
  return command;
}

int run_wrapped(const std::vector<std::string>& arguments) {
  const auto number = parse_integer(
      variable("OMPI_COMM_WORLD_RANK").value_or(variable("SLURM_PROCID").value_or("")));
  const auto spec_file =
      std::find_if(std::ranges::find(arguments, worker_command), arguments.end(),
                   [](const fs::path& word) { return word == job_spec_file(word.parent_path()); });
  if (spec_file == arguments.end() || !number)
    throw Error("{} is not for use by hand", wrapper_command);
  const int rank = static_cast<int>(*number);
  const JobSpec spec{.directory = fs::path(*spec_file).parent_path()};
  const fs::path output_file = spec.output_file(rank);
  const int output = open(output_file.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (output < 0) throw_file_error("write", output_file);

  const std::string script = replace_all(arguments.front(), "%r", std::to_string(rank));
  Command shell{
      .words = {"/bin/sh", "-c", script + R"( "$@")", "sh"}, .output = output, .errors = output};
  shell.words.insert(shell.words.end(), arguments.begin() + 1, arguments.end());
  const int status = wait_for(spawn(shell));

  const std::optional<RankState> state = read_rank_state(spec.state_file(rank));
  const bool has_finished = state && state->ending == Ending::finished;
  // A rank that a debugger kills leaves no word, so this tells it from those that mpirun kills.
  if (!state || state->ending == Ending::none || (has_finished && status != 0)) {
    const char* when = has_finished ? "after the rank had finished"
                       : state      ? "before the rank had finished"
                                    : "before the rank had started";
    fmt::print(stderr, "{}{}: the --wrap command of rank {} ended with status {} {}\n",
               start_error_prefix, host_name(), rank, status, when);
  }
  // On any other status, mpirun would kill the wrappers that are still writing their reports.
  return has_finished ? exit_status::ok : std::max(status, exit_status::bad_result);
}

}  // namespace ranksweep
