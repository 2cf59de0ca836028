#include "launcher/jobs/enclosing_job.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <iostream>
#include <thread>

#include "collectives/control.hpp"
#include "core/errors.hpp"
#include "core/program.hpp"
#include "launcher/jobs/hosts.hpp"
#include "worker/worker.hpp"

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

std::string RankInfo::doubt() const {
  return fmt::format(
      "{} says that this is rank {} of {}. If that is left from an earlier job, unset it{}", source,
      rank, size,
      std::string_view(source).starts_with("SLURM") ? "; else start it with srun --mpi=pmix" : "");
}

std::optional<RankInfo> enclosing_rank_info() {
  const std::optional<RankInfo> info = open_mpi_or_slurm_rank_info();
  // Each of those processes would take itself for a whole job, and run the sweep alone.
  for (const ForeignLauncher& launcher : foreign_launchers) {
    if (!has_started_others(launcher, info)) continue;
    std::string found = fmt::format("{}={}", launcher.rank, *number_in(launcher.rank));
    if (launcher.size != nullptr)
      found += fmt::format(" with {}={}", launcher.size, *number_in(launcher.size));
    throw Error(
        "{} says that {} started this process as one task of a job, which ranksweep cannot join: "
        "it is built for {}. Start it with that library's mpirun, with srun --mpi=pmix, or with no "
        "launcher. If this process is meant to run alone, unset {}",
        found, launcher.name, Control::library_version(), launcher.rank);
  }
  return info;
}

void refuse_inside_job(std::string_view command) {
  if (const auto info = enclosing_rank_info()) {
    throw Error("{} starts its own ranks, but {} is set; run it without mpirun or srun in front",
                command, info->source);
  }
}

int serve_as_other_rank(const RankInfo& info, int output) {
  dup2(output, STDOUT_FILENO);
  // Only MPI's rank 0 is asked for a job.
  bool is_alone = false;
  serve_jobs([&] {
    is_alone = true;
    return std::nullopt;
  });
  if (is_alone) throw Error("MPI found no job to join, but {}", info.doubt());
  return exit_status::ok;
}

void yield_if_oversubscribed() {
  const auto ranks_here = number_in("OMPI_COMM_WORLD_LOCAL_SIZE")
                              .value_or(number_in("SLURM_STEP_TASKS_PER_NODE").value_or(1));
  if (ranks_here > std::thread::hardware_concurrency())
    setenv("OMPI_MCA_mpi_yield_when_idle", "1", 0);
}

int work(const std::vector<std::string>& arguments) {
  std::optional<fs::path> only;
  if (!arguments.empty()) only = arguments.front();
  serve_jobs([&]() -> std::optional<fs::path> {
    if (!arguments.empty()) return std::exchange(only, std::nullopt);
    std::string path;
    if (!std::getline(std::cin, path, '\0')) return std::nullopt;
    return path;
  });
  return exit_status::ok;
}

EnclosingJob::EnclosingJob(const RankInfo& info, int output)
    : info_(info),
      rank_0_(spawn({.words = this_program().command({worker_command}),
                     .input = job_specs_.read_end(),
                     .output = output})) {}

EnclosingJob::~EnclosingJob() {
  if (is_busy_) return;
  job_specs_.close_write_end();
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (!wait(std::chrono::milliseconds(5)) && std::chrono::steady_clock::now() < deadline) {
  }
}

void EnclosingJob::submit(const fs::path& spec) {
  is_busy_ = true;
  // The read end is open here too, so a dead rank cannot raise SIGPIPE.
  const std::string& path = spec.native();
  if (write(job_specs_.write_end(), path.c_str(), path.size() + 1) < 0)
    throw_file_error("submit", spec);
}

std::optional<int> EnclosingJob::wait(std::chrono::milliseconds patience) {
  int status = 0;
  if (!status_ && waitpid(rank_0_, &status, WNOHANG) == rank_0_) status_ = status;
  if (!status_) std::this_thread::sleep_for(patience);
  return status_;
}

}  // namespace ranksweep
