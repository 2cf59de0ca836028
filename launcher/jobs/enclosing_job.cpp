#include "launcher/jobs/enclosing_job.hpp"

#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "collectives/bootstrap.hpp"
#include "core/errors.hpp"
#include "core/program.hpp"
#include "launcher/jobs/hosts.hpp"

namespace ranksweep {
namespace {

/// The number that a variable starts with: Slurm writes counts as "4(x2)".
std::optional<std::int64_t> number_in(const char* name) {
  const std::string text = variable(name).value_or("");
  return parse_integer(text.substr(0, text.find_first_of("(,")));
}

std::optional<RankInfo> rank_info_from(const char* rank_variable, const char* size_variable) {
  const auto rank = number_in(rank_variable);
  const auto size = number_in(size_variable);
  if (!rank || !size) return std::nullopt;
  return RankInfo{static_cast<int>(*rank), static_cast<int>(*size), rank_variable};
}

std::optional<RankInfo> open_mpi_or_slurm_rank_info() {
  if (const auto info = rank_info_from("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE")) return info;
  if (!is_in_slurm_step() || variable("SLURM_PTY_PORT")) return std::nullopt;
  // The usual way into a container, where ranks are ours to start.
  if (is_lone_slurm_task() && find_program("mpirun")) return std::nullopt;
  return rank_info_from("SLURM_PROCID", "SLURM_STEP_NUM_TASKS");
}

/// It goes first, since mpirun or srun often starts a torchrun on each host.
std::optional<RankInfo> torchrun_rank_info() {
  if (!variable("TORCHELASTIC_RUN_ID") || !variable(python_variable)) return std::nullopt;
  std::optional<RankInfo> info = rank_info_from("RANK", "WORLD_SIZE");
  if (info) info->starter = Starter::torchrun;
  return info;
}

Arguments rank_command(const RankInfo& info) {
  return watched_rank_command(info.starter, info.source, "", own_executable());
}

/// A launcher whose tasks cannot be our ranks, and the variables that it gives them.
struct ForeignLauncher {
  const char* name;
  const char* rank;
  /// Null if no variable has the number of tasks.
  const char* size;
};

constexpr ForeignLauncher torchrun{"torchrun or a launcher like it", "RANK", "WORLD_SIZE"};
constexpr ForeignLauncher foreign_launchers[]{
    torchrun,
    {"Cray PALS", "PALS_RANKID", nullptr},
    {"Flux", "FLUX_TASK_RANK", "FLUX_JOB_SIZE"},
    {"MVAPICH's launcher", "MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
    {"the mpiexec of MPICH or Intel MPI", "PMI_RANK", "PMI_SIZE"},
    {"a PMIx launcher", "PMIX_RANK", nullptr}};

/// Whether it has started this process beside others that are not ranks of the `joinable` job.
bool has_started_others(const ForeignLauncher& launcher, const std::optional<RankInfo>& joinable) {
  if (!number_in(launcher.rank)) return false;
  if (launcher.size == nullptr) {
    // mpirun and srun set these too. Otherwise rank 0 has company unless something denies it.
    const bool is_alone = number_in("PMI_SIZE") == 1 || number_in("FLUX_JOB_SIZE") == 1;
    return !joinable && !variable("SLURM_STEP_ID") && !is_alone;
  }
  if (number_in(launcher.size) <= (joinable ? joinable->size : 1)) return false;
  if (!joinable) return true;
  // Scripts export torch's variables for all of a job, so only torchrun's own one shows that it
  // runs inside. The other launchers start their tasks through srun, but never through mpirun.
  if (std::string_view(launcher.rank) == torchrun.rank)
    return variable("TORCHELASTIC_RUN_ID").has_value();
  return std::string_view(joinable->source).starts_with("SLURM");
}

}  // namespace

std::optional<RankInfo> enclosing_rank_info() {
  if (const auto info = torchrun_rank_info()) return info;
  const std::optional<RankInfo> info = open_mpi_or_slurm_rank_info();
  // Each of those processes would take itself for a whole job, and run the sweep alone.
  for (const ForeignLauncher& launcher : foreign_launchers) {
    if (!has_started_others(launcher, info)) continue;
    std::string found = fmt::format("{}={}", launcher.rank, *number_in(launcher.rank));
    if (launcher.size != nullptr)
      found += fmt::format(" with {}={}", launcher.size, *number_in(launcher.size));
    throw Error(
        "{} says that {} started this process as one task of a job, which ranksweep cannot join: "
        "it is built for {}. Start it with that library's mpirun, with srun --mpi=pmix, as "
        "torchrun -m ranksweep, or with no launcher. If this process is meant to run alone, unset "
        "{}",
        found, launcher.name, Control::library_version(), launcher.rank);
  }
  return info;
}

void refuse_inside_job(std::string_view command) {
  if (const auto info = enclosing_rank_info()) {
    throw Error("{} starts its own ranks, but {} is set; run it without {} in front", command,
                info->source, info->starter == Starter::torchrun ? "torchrun" : "mpirun or srun");
  }
}

void serve_as_other_rank(const RankInfo& info, int output) {
  std::fflush(nullptr);
  dup2(output, STDOUT_FILENO);
  // In place of this process, which may be a Python that holds a gigabyte.
  Arguments words = rank_command(info);
  execv(words.front().c_str(), c_strings(words).data());
  throw_file_error("start", words.front());
}

void yield_if_oversubscribed() {
  const auto ranks_here = number_in("OMPI_COMM_WORLD_LOCAL_SIZE")
                              .value_or(number_in("SLURM_STEP_TASKS_PER_NODE").value_or(1));
  if (ranks_here > std::thread::hardware_concurrency())
    setenv("OMPI_MCA_mpi_yield_when_idle", "1", 0);
}

EnclosingJob::EnclosingJob(const RankInfo& info, int output)
    : info_(info),
      rank_0_(spawn({.words = rank_command(info), .input = channel.orders(), .output = output})) {}

EnclosingJob::~EnclosingJob() {
  if (is_busy_) return;
  channel.close();
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (!wait(std::chrono::milliseconds(5)) && std::chrono::steady_clock::now() < deadline) {
  }
}

void EnclosingJob::begin(JobSpec& spec) {
  is_busy_ = true;
  struct stat inbox {};
  fstat(channel.inbox().number(), &inbox);
  spec.number = ++jobs_;
  spec.launcher_is_inside = true;
  spec.launcher_host = host_name();
  spec.inbox = channel.inbox().path();
  spec.inbox_inode = inbox.st_ino;
}

std::optional<int> EnclosingJob::wait(std::chrono::milliseconds patience) {
  int status = 0;
  if (!status_ && waitpid(rank_0_, &status, WNOHANG) == rank_0_) status_ = status;
  if (!status_) std::this_thread::sleep_for(patience);
  return status_;
}

}  // namespace ranksweep
