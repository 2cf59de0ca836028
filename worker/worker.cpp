#include "worker/worker.hpp"

#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "collectives/bootstrap.hpp"
#include "core/errors.hpp"
#include "core/program.hpp"
#include "worker/kernel_delivery.hpp"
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
      // The case is over, so what goes wrong now is no row's fault.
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

/// Collective. Names the hosts whose program is not the launcher's. Empty if there are none.
std::string why_builds_differ(const JobSpec& spec, const Control& job) {
  if (job.all(spec.build == build_id())) return "";
  std::vector<std::string> hosts;
  for (std::string& host : job.all_gather(spec.build == build_id() ? "" : host_and_node())) {
    if (!host.empty() && (hosts.empty() || hosts.back() != host)) hosts.push_back(std::move(host));
  }
  const Program& program = this_program();
  const bool is_script = !program.words.empty();
  return fmt::format(
      "{} on {} is not the launcher's{}; put the same on every host, and do not {} it during a "
      "sweep",
      is_script ? program.words.back() : own_executable().string(), join(hosts),
      is_script ? ", or a module that it imports is not, or ranksweep itself" : "",
      program.change_verb);
}

/// A process that a watchdog has started. It lasts for any number of jobs.
class Worker {
 public:
  void serve() {
    // The other ranks' watchdogs have no stream that leads to the launcher, which is rank 0's
    // parent.
    const bool is_on_several_hosts =
        variable("OMPI_COMM_WORLD_SIZE")
            ? variable("OMPI_COMM_WORLD_LOCAL_SIZE") != variable("OMPI_COMM_WORLD_SIZE")
            : variable("SLURM_STEP_NUM_NODES") != "1";
    const Starter starter = link_.page().starter;
    bootstrap_ = starter == Starter::torchrun
                     ? join_torchrun_job()
                     : join_mpi_job(starter == Starter::mpi_launcher && is_on_several_hosts);
    if (variable(no_device_search.first) == no_device_search.second)
      unsetenv(no_device_search.first);
    const Control job = bootstrap_->control();
    if (job.is_root() && link_.page().doubt[0] != '\0') {
      throw Error("MPI found no job to join, but {}", link_.page().doubt);
    }
    do {
      std::string order = job.is_root() ? link_.next_order() : "";
      // Idle ranks leave the cores to those that work.
      job.barrier_within();
      order = job.broadcast(std::move(order));
      if (order.empty()) break;
      run_job(parse_job_spec(order), job);
    } while (starter != Starter::ranksweep);
    bootstrap_->finish();
  }

 private:
  /// Collective. A rank on the launcher's host writes to its inbox directly, so that its last state
  /// arrives even if it is killed.
  void connect_watchdog(const JobSpec& spec) {
    RankPage& page = link_.page();
    if (spec.launcher_is_inside && !std::exchange(has_chosen_uplink_, true)) {
      const fs::path relay = bootstrap_->open_relay(spec.inbox, 2 * spec.hang_seconds + 10);
      struct stat inbox {};
      const bool sees_inbox = spec.launcher_host == host_name() &&
                              stat(spec.inbox.c_str(), &inbox) == 0 &&
                              inbox.st_ino == spec.inbox_inode;
      (sees_inbox ? spec.inbox : relay.string()).copy(page.uplink, sizeof page.uplink - 1);
      page.is_relayed = !sees_inbox;
    }
    page.shows_output = spec.shows_output;
    page.job_size = spec.job_size;
    page.hang_seconds = spec.hang_seconds;
  }

  void run_job(JobSpec spec, const Control& job) {
    if (spec.job_size != job.size()) {
      throw Error(
          "MPI started a job of {} where {} were asked for; the launcher and the MPI library "
          "do not match (under Slurm, try srun --mpi=pmix)",
          count_of(static_cast<std::size_t>(job.size()), "rank"), spec.job_size);
    }
    if (this_program().payload != spec.payload) this_program().load(spec.payload);
    connect_watchdog(spec);
    if (std::string reason = why_builds_differ(spec, job); !reason.empty()) {
      if (job.is_root()) link_.report(JobRefused{std::move(reason)});
      return;
    }
    const std::optional<Control> control =
        job.first_ranks(spec.is_probe ? job.size() : spec.world_size);
    if (!control) return;

    const bool can_report = !spec.launcher_is_inside || link_.page().uplink[0] != '\0';
    if (can_report && !(spec.prints_directly && spec.launcher_is_inside)) link_.redirect_output();
    setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
    for (const auto& [name, value] : spec.variables) setenv(name.c_str(), value.c_str(), 1);
    {
      StatePublisher state(link_.page().state, spec.number, spec.launcher_is_inside && can_report);
      link_.wake_watchdog();
      or_abort(
          [&] { spec.is_probe ? probe(spec, job, can_report) : run_cases(spec, *control, state); });
      std::fflush(nullptr);
    }
    job.is_root() ? link_.report(JobDone{}) : link_.wake_watchdog();
  }

  void probe(const JobSpec& spec, const Control& job, bool can_report) const {
    Machine machine =
        describe_host(spec.backend == Backend::cuda, spec.nccl_library, spec.launcher_is_inside);
    machine.can_report = can_report;
    const HostsProbed hosts = gather_record(job, &HostsProbed::machines, machine);
    if (job.is_root()) link_.report(hosts);
  }

  void run_cases(JobSpec& spec, const Control& control, StatePublisher& state) {
    spec.kernels = deliver_kernels(std::move(spec.kernels), control, link_);
    JobRun job(spec, control, state);
    or_abort([&] { job.run([&](const JournalRecord& record) { link_.report(record); }); });
  }

  RankLink link_;
  std::unique_ptr<Bootstrap> bootstrap_;
  bool has_chosen_uplink_ = false;
};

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

void serve_jobs() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  Worker worker;
  or_abort([&] { worker.serve(); });
}

}  // namespace ranksweep
