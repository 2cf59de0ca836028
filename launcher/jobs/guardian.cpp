#include "launcher/jobs/guardian.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <random>
#include <thread>

#include "core/errors.hpp"
#include "core/file_lock.hpp"
#include "core/program.hpp"

namespace ranksweep {
namespace {

using namespace std::chrono_literals;

/// Orphaned ranks are among them, since this process is a subreaper.
std::vector<pid_t> own_children() {
  std::vector<pid_t> children;
  for (const fs::directory_entry& entry : fs::directory_iterator("/proc")) {
    const auto pid = parse_integer(entry.path().filename().string());
    const std::string stat = pid ? read_file_if_present(entry.path() / "stat") : "";
    // "pid (name) state parent ...", where the name may hold anything.
    const std::vector<std::string> fields = split(stat.substr(stat.rfind(')') + 1), ' ');
    if (fields.size() > 2 && parse_integer(fields[2]) == getpid()) {
      children.push_back(static_cast<pid_t>(*pid));
    }
  }
  return children;
}

class Child {
 public:
  explicit Child(pid_t mpirun) : mpirun_(mpirun) {}

  /// False when no child is left.
  bool reap() {
    for (int status = 0;;) {
      const pid_t ended = waitpid(-1, &status, WNOHANG);
      if (ended <= 0) return ended == 0;
      if (ended != mpirun_) continue;
      has_ended_ = true;
      status_ = status;
    }
  }

  bool has_ended() const { return has_ended_; }

  /// Returns mpirun's status. It gets `patience` to remove its files.
  int end_all(std::chrono::milliseconds patience) {
    if (!has_ended()) {
      // One signal: a second makes mpirun leave without cleaning up.
      kill(mpirun_, SIGTERM);
      kill(mpirun_, SIGCONT);
      const auto deadline = std::chrono::steady_clock::now() + patience;
      while (reap() && !has_ended() && std::chrono::steady_clock::now() < deadline) {
        std::this_thread::sleep_for(10ms);
      }
    }
    // A process that is stuck in the driver cannot be killed, and must not hold up the sweep.
    const auto deadline = std::chrono::steady_clock::now() + 30s;
    while (reap() && std::chrono::steady_clock::now() < deadline) {
      for (const pid_t child : own_children()) kill(child, SIGKILL);
      std::this_thread::sleep_for(5ms);
    }
    return status_;
  }

 private:
  pid_t mpirun_;
  bool has_ended_ = false;
  int status_ = SIGKILL;
};

/// Until mpirun ends, the launcher asks for a stop, or the launcher is gone.
void watch(Child& child, int signals) {
  while (child.reap() && !child.has_ended()) {
    // Standard input is mpirun's to read. Its other end closes with the launcher.
    std::array<pollfd, 2> events{{{STDIN_FILENO, 0, 0}, {signals, POLLIN, 0}}};
    poll(events.data(), events.size(), -1);
    signalfd_siginfo received{};
    if (events[0].revents != 0) return;
    if (read(signals, &received, sizeof received) > 0 && received.ssi_signo != SIGCHLD) return;
  }
}

/// The launcher names it, so that it can remove it if the guardian is killed.
fs::path new_mpi_directory() {
  std::random_device random;
  return fmt::format("/dev/shm/ranksweep.{:08x}{:08x}", random(), random());
}

/// Made in that folder once its guardian has locked it. Without it, a free lock proves nothing.
constexpr const char* guarded_mark = "guarded";

/// Open MPI's files, where nothing else is, so that all can go. A remote host would lack it.
void keep_mpi_files_in(const fs::path& directory) {
  setenv("TMPDIR", directory.c_str(), 1);
  for (const char* component : {"btl_vader", "btl_sm", "osc_sm", "osc_rdma"}) {
    setenv(fmt::format("OMPI_MCA_{}_backing_directory", component).c_str(), directory.c_str(), 0);
  }
}

}  // namespace

int guard(const std::vector<std::string>& arguments) {
  if (arguments.size() < 3) throw Error("{} is not for use by hand", guardian_command);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  sigset_t watched;
  sigemptyset(&watched);
  for (const int signal : {SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGPIPE}) sigaddset(&watched, signal);
  sigprocmask(SIG_BLOCK, &watched, nullptr);
  const int signals = signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK);

  const fs::path mpi_files = arguments[0];
  const bool has_mpi_files = arguments[1] == "local" && mkdir(mpi_files.c_str(), 0700) == 0;
  std::optional<FileLock> lock;
  if (has_mpi_files) {
    keep_mpi_files_in(mpi_files);
    if (lock.emplace(mpi_files).is_held()) std::ofstream(mpi_files / guarded_mark).flush();
  }
  // Standard error is a spool, since mpirun ignores SIGTERM once a pipe of its output is full.
  Child child(spawn({.words = {arguments.begin() + 2, arguments.end()},
                     .input = STDIN_FILENO,
                     .output = STDERR_FILENO,
                     .dies_with_parent = true}));
  watch(child, signals);
  // Only mpirun can remove what it has put on other hosts.
  const int status = child.end_all(has_mpi_files ? 2500ms : 10s);
  std::error_code ignored;
  if (has_mpi_files) fs::remove_all(mpi_files, ignored);
  return write(STDOUT_FILENO, &status, sizeof status) > 0 ? exit_status::ok : exit_status::refused;
}

void remove_abandoned_mpi_files() {
  std::error_code ignored;
  for (const fs::path& folder : fs::directory_iterator("/dev/shm", ignored)) {
    struct stat facts {};
    const bool is_ours = folder.filename().string().starts_with("ranksweep.") &&
                         lstat(folder.c_str(), &facts) == 0 && S_ISDIR(facts.st_mode) &&
                         facts.st_uid == geteuid() && fs::exists(folder / guarded_mark, ignored);
    if (is_ours && FileLock(folder).is_held()) fs::remove_all(folder, ignored);
  }
}

GuardedJob::GuardedJob(const Command& command, bool is_local) : mpi_files_(new_mpi_directory()) {
  Command guardian{
      .words = {this_program().helper, guardian_command, mpi_files_, is_local ? "local" : "remote"},
      .variables = command.variables,
      .input = channel.orders(),
      .output = report_.write_end(),
      .errors = channel.inbox().number(),
      .detached = true};
  guardian.words.insert(guardian.words.end(), command.words.begin(), command.words.end());
  guardian_ = spawn(guardian);
  report_.close_write_end();
}

GuardedJob::~GuardedJob() {
  channel.close();
  kill(guardian_, SIGCONT);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(guardian_, &status, 0));
  std::error_code ignored;
  if (status != 0) fs::remove_all(mpi_files_, ignored);
}

std::optional<int> GuardedJob::wait(std::chrono::milliseconds patience) {
  pollfd report{report_.read_end(), POLLIN, 0};
  if (!status_ && poll(&report, 1, static_cast<int>(patience.count())) > 0) {
    // A guardian that says nothing was killed.
    if (read(report.fd, &status_.emplace(), sizeof(int)) <= 0) status_ = SIGKILL;
  }
  return status_;
}

void GuardedJob::stop() {
  if (status_) return;
  kill(guardian_, SIGTERM);
  kill(guardian_, SIGCONT);
}

}  // namespace ranksweep
