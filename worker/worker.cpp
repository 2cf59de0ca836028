#include "worker/worker.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>

#include "core/errors.hpp"
#include "core/program.hpp"
#include "worker/protocol/case_run.hpp"
#include "worker/protocol/passes.hpp"

namespace ranksweep {
namespace {

/// Ends the process on a throw, while all that the caller holds is still alive: destroying a
/// communicator or freeing memory could wait for ranks that will never come.
template <typename Work>
void or_abort(Work work) {
  try {
    work();
  } catch (const std::exception& error) {
    std::this_thread::sleep_for(this_program().error_delay);
    StatePublisher::abort_with(error.what());
  } catch (...) {
    StatePublisher::abort_with("an exception that is no std::exception");
  }
}

/// Lines from several ranks tear on their way through mpirun, and a killed one loses them.
void redirect_output(const fs::path& path) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
  if (file < 0) throw_file_error("write", path);
  std::fflush(nullptr);
  dup2(file, STDOUT_FILENO);
  dup2(file, STDERR_FILENO);
  close(file);
  setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
}

void require_visible(const fs::path& path) {
  if (fs::exists(path)) return;
  throw Error("this host cannot see {}; put --cache-dir on a file system that all hosts share",
              path.string());
}

void append_to_journal(const JobSpec& spec, const Control& control, const JournalRecord& record) {
  if (control.is_root())
    append_to_file(spec.journal_file(), serialize(record), Durability::buffered);
}

/// On rank 0, a record whose `list` has the `item` of each rank.
template <typename Record, typename Item>
Record gather_record(const Control& control, std::vector<Item> Record::*list, const Item& item) {
  Record all;
  for (const std::string& line : control.gather(serialize(Record{{item}})))
    (all.*list).push_back((std::get<Record>(parse_journal_record(line)).*list).at(0));
  return all;
}

NcclSettings nccl_settings_of(const JobSpec& spec) {
  NcclSettings settings = nccl_settings_for(spec.method);
  for (const CaseSpec& what : spec.cases) {
    // Outside a graph, the logging of calls would be timed.
    for (const auto& [variant, mode] : find_benchmark(what.benchmark).own_modes) {
      if (mode != name_of(Mode::graph))
        settings.logging = std::min(settings.logging, NcclLogging::start);
    }
  }
  // It would take variables, which are the user's there.
  if (!this_program().owns_process) settings.logging = NcclLogging::off;
  return settings;
}

/// One rank's part in a job. It holds all that the rank makes, so that a throw frees nothing.
class JobRun {
 public:
  JobRun(const JobSpec& spec, const Control& control, Progress& progress)
      : progress_(progress), rank_(spec, control, progress, nccl_settings_of(spec)) {}

  void run(const Report& report) {
    const Control& control = rank_.control();
    timer_ = make_timer(rank_);
    for (const LaunchHooks& hooks : launch_hooks) hooks.begin(rank_);
    RanksStarted started =
        gather_record(control, &RanksStarted::placements, rank_.placement().record);
    if (control.is_root()) report(std::move(started));
    Passes passes;
    std::size_t repeat = rank_.spec().cases.front().repeat;
    for (const CaseSpec& planned : rank_.spec().cases) {
      case_spec_ = passes.brought_up_to_date(planned);
      if (case_spec_.variants.empty()) continue;
      // Each pass gets fresh memory.
      if (std::exchange(repeat, case_spec_.repeat) != case_spec_.repeat) rank_.pool().release();
      CaseEnded ended{case_run_.emplace(rank_, *timer_, case_spec_).run()};
      passes.note(ended.reports, control);
      // A disk that fills up now is no row's fault.
      progress_.enter(Phase::report, RankState::no_row);
      if (control.is_root()) report(std::move(ended));
      case_run_.reset();
    }
    progress_.enter(Phase::shut_down, RankState::no_row);
    for (const LaunchHooks& hooks : launch_hooks) hooks.end();
    rank_.pool().release();
    timer_->release();
    control.barrier();
  }

 private:
  Progress& progress_;
  Rank rank_;
  std::unique_ptr<Timer> timer_;
  CaseSpec case_spec_;
  std::optional<CaseRun> case_run_;
};

void run_cases(const JobSpec& spec, const Control& control, StatePublisher& state) {
  JobRun job(spec, control, state);
  or_abort([&] {
    job.run([&](const JournalRecord& record) { append_to_journal(spec, control, record); });
  });
}

void run_job(const JobSpec& spec, const Control& job) {
  if (spec.job_size != 0 && job.size() != spec.job_size) {
    throw Error(
        "MPI started a job of {} where {} were asked for; the launcher and the MPI library "
        "do not match (under Slurm, try srun --mpi=pmix)",
        count_of(static_cast<std::size_t>(job.size()), "rank"), spec.job_size);
  }
  require_visible(spec.directory);
  if (spec.build != build_id()) {
    const Program& program = this_program();
    throw Error(
        "this host's {} is not the launcher's; put it on a file system that all hosts "
        "share, and do not {} it during a sweep",
        program.words.empty() ? own_executable().string() : program.words.back(),
        program.change_verb);
  }
  const std::optional<Control> control =
      job.first_ranks(spec.is_probe ? job.size() : spec.world_size);
  if (!control) return;

  if (spec.prints_directly) {
    setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
  } else {
    redirect_output(spec.output_file(job.rank()));
  }
  for (const auto& [name, value] : spec.variables) setenv(name.c_str(), value.c_str(), 1);
  {
    StatePublisher state(spec, job.rank());
    or_abort([&] {
      if (!spec.is_probe) return run_cases(spec, *control, state);
      const Machine machine =
          describe_host(spec.backend == Backend::cuda, spec.nccl_library, spec.launcher_is_inside);
      append_to_journal(spec, job, gather_record(job, &HostsProbed::machines, machine));
    });
  }
  append_to_journal(spec, job, JobDone{});
}

}  // namespace

Machine describe_host(bool look_for_gpus, const std::string& nccl_library, bool is_in_job) {
  Machine machine = probe_machine(look_for_gpus);
  keep_chosen_gpus(machine, is_in_job);
  if (machine.gpus.empty()) return machine;
  const std::string driver = read_file_if_present("/sys/module/nvidia/version");
  if (!driver.empty()) machine.versions["driver"] = trim(driver);
  try {
    machine.versions["nccl"] = nccl_version(nccl_library);
  } catch (const Error& error) {
    machine.nccl_problem = error.what();
  }
  return machine;
}

void run_job_here(const JobSpec& spec, const Control& control, Progress& progress,
                  const Report& report) {
  auto job = std::make_unique<JobRun>(spec, control, progress);
  try {
    job->run(report);
  } catch (...) {
    // Freeing waits for the GPU, which may be waiting for a rank that will never come.
    if (spec.backend == Backend::cuda && control.size() > 1) {
      std::ignore = job.release();
    } else {
      for (const LaunchHooks& hooks : launch_hooks) hooks.end();
    }
    throw;
  }
}

void serve_jobs(const NextJob& next_job) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  or_abort([&] {
    const Control job = Control::start_mpi();
    if (variable(no_device_search.first) == no_device_search.second)
      unsetenv(no_device_search.first);
    for (;;) {
      std::string text;
      if (const auto path = job.is_root() ? next_job() : std::nullopt) {
        require_visible(*path);
        text = read_file(*path);
      }
      // Idle ranks leave the cores to those that work.
      job.barrier_within();
      text = job.broadcast(std::move(text));
      if (text.empty()) return Control::finish_mpi();
      run_job(parse_job_spec(text), job);
    }
  });
}

}  // namespace ranksweep
