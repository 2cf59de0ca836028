#include "launcher/ab.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <iostream>
#include <utility>

#include "analysis/input/input.hpp"
#include "analysis/report/display.hpp"
#include "core/errors.hpp"
#include "core/files.hpp"
#include "core/process.hpp"
#include "core/secrets.hpp"
#include "core/summary.hpp"

namespace ranksweep {
namespace {

/// While it lives, a signal that would end this process goes to the running launch instead, which
/// can then stop its ranks before we clean up.
class SignalRelay {
 public:
  SignalRelay() {
    sigemptyset(&watched_);
    for (const int number : {SIGINT, SIGTERM, SIGQUIT, SIGPIPE, SIGCHLD})
      sigaddset(&watched_, number);
    struct sigaction hangup {};
    sigaction(SIGHUP, nullptr, &hangup);
    const bool under_nohup = hangup.sa_handler == SIG_IGN;
    if (!under_nohup) sigaddset(&watched_, SIGHUP);
    // Left ignored by our parent, it would discard the children's statuses.
    std::signal(SIGCHLD, SIG_DFL);
    pthread_sigmask(SIG_BLOCK, &watched_, &previous_);
  }
  SignalRelay(const SignalRelay&) = delete;
  SignalRelay& operator=(const SignalRelay&) = delete;
  ~SignalRelay() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

  int wait_for_launch(pid_t child) {
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
      const int number = sigwaitinfo(&watched_, nullptr);
      if (number < 0 || number == SIGCHLD) continue;
      if (received_ == 0) received_ = number;
      kill(child, number == SIGPIPE ? SIGTERM : number);
    }
    return shell_status(status);
  }

  int received() const { return received_; }

 private:
  sigset_t watched_{};
  sigset_t previous_{};
  int received_ = 0;
};

/// Launches print to nobody, so the flags that shape their output would have no effect.
void require_run_flag(const std::string& argument) {
  constexpr auto own = name_list("--json", "--launches", "--format", "--html", "--threshold",
                                 "--no-stats", "--strict");
  std::string flag = argument.substr(0, argument.find('='));
  if (flag.starts_with("-J") || flag == "--output_file") flag = "--json";
  if (std::ranges::count(own, flag) > 0) {
    throw Error("ab takes {} itself: put it before the --", flag);
  }
  if (flag == "--resume" || flag == "--retry" || flag == "--dry-run") {
    throw Error("{} makes no sense for ab, which measures every launch afresh", flag);
  }
  if (flag == "--columns") throw Error("--columns makes no sense for ab, which prints changes");
}

std::vector<std::string> command_for(const std::string& program) {
  if (!program.ends_with(".py")) return {program};
  if (!fs::is_regular_file(program)) throw Error("cannot run {}: no such file", program);
  return {variable("RANKSWEEP_PYTHON").value_or("python3"), program};
}

void require_usable(const AbPlan& plan) {
  for (const std::string& program : plan.executables) {
    const std::string executable = command_for(program).front();
    if (!find_program(executable)) {
      throw Error("cannot run {}: no such executable (one in this directory needs ./)", executable);
    }
  }
  for (std::size_t i = 0; i < plan.run_arguments.size(); ++i) {
    require_run_flag(plan.run_arguments[i]);
    // Its value is a flag of another program, such as srun's -J.
    if (plan.run_arguments[i] == "--mpirun-arg") ++i;
  }
}

/// Not `spawn`: only the child itself can ask for a signal at its parent's death.
pid_t start_launch(std::vector<std::string> words, const fs::path& messages) {
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) throw Error("cannot start {}: {}", words.front(), std::strerror(errno));
  if (child > 0) return child;

  // A terminal's Ctrl-C comes through the relay alone.
  setsid();
  for (const int number : {SIGINT, SIGTERM, SIGQUIT, SIGHUP}) std::signal(number, SIG_DFL);
  const sigset_t none{};
  sigprocmask(SIG_SETMASK, &none, nullptr);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (getppid() != parent) _exit(exit_status::refused);
  dup2(open("/dev/null", O_RDWR | O_CLOEXEC), STDIN_FILENO);
  dup2(STDIN_FILENO, STDOUT_FILENO);
  dup2(open(messages.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600), STDERR_FILENO);
  execvp(words.front().c_str(), c_strings(words).data());
  std::perror(words.front().c_str());
  _exit(127);
}

/// The launch's own messages are shown only if it gives no results.
std::optional<Results> launch_once(const std::string& executable, const AbPlan& plan,
                                   const fs::path& directory, SignalRelay& relay) {
  const fs::path result = directory / "launch.json";
  const fs::path messages = directory / "launch.log";
  fs::remove(result);
  std::vector<std::string> words = command_for(executable);
  words.emplace_back("run");
  words.insert(words.end(), plan.run_arguments.begin(), plan.run_arguments.end());
  words.insert(words.end(), {"--json", result.string()});

  const int status = relay.wait_for_launch(start_launch(std::move(words), messages));
  if (relay.received() != 0) return std::nullopt;
  if (status > exit_status::bad_result || !fs::exists(result)) {
    throw Error("{} ended with status {} and no results:\n{}", executable, status,
                join(printable_lines(last_lines(read_file(messages), 20)), "\n"));
  }
  std::ifstream in = open_for_reading(result);
  // An old build may have written them.
  return without_secrets(
      read_input(in, "the result of " + executable, fs::file_size(result), {}).results);
}

/// Gathers the launches of one build.
class BuildLaunches {
 public:
  void add(Results launch) {
    std::vector<Row> rows = std::exchange(launch.rows, {});
    if (total_.rows.empty()) total_ = launch;
    total_.complete &= launch.complete;
    for (Row& row : rows) add(std::move(row));
  }

  Results finish() && {
    for (auto& [place, setback] : setbacks_) {
      Row& row = total_.rows[place];
      // The words of `add_launch` would name the last launch, whichever it was.
      if (row.status != Status::ok) {
        row = std::move(setback);
      } else if (setback.status == Status::skipped) {
        row.warn({skipped_later, "some launches skipped it: " + setback.message});
      } else {
        merge(place, setback);
        row.message = setback.message;
      }
    }
    return std::move(total_);
  }

 private:
  void add(Row row) {
    const auto [entry, is_new] = places_.try_emplace(row_identity(row), total_.rows.size());
    const std::size_t place = entry->second;
    if (is_new) total_.rows.emplace_back();
    if (row.status != Status::ok) {
      const auto [kept, is_first] = setbacks_.try_emplace(place, row);
      if (!is_first && (row.status == Status::wrong || !is_broken(kept->second.status)))
        kept->second = std::move(row);
    } else if (total_.rows[place].status == Status::ok) {
      if (row.launches.empty())
        throw Error("a launch has no samples for {}", printable(describe(row)));
      merge(place, std::move(row));
    } else {
      total_.rows[place] = std::move(row);
    }
  }

  void merge(std::size_t place, Row launch) {
    Row& kept = total_.rows[place];
    add_launch(kept, std::move(launch), {shown_statistic(total_, kept)});
  }

  Results total_;
  std::map<std::string, std::size_t> places_;
  /// A row's worst launch. It is added last, as in `run`, so that no good one can undo it.
  std::map<std::size_t, Row> setbacks_;
};

}  // namespace

AbResults measure_ab(const AbPlan& plan) {
  require_usable(plan);
  SignalRelay relay;
  const TemporaryDirectory directory(variable("TMPDIR").value_or("/tmp"));
  std::array<BuildLaunches, 2> builds;
  for (int turn = 0; turn < 2 * plan.launches; ++turn) {
    const auto side = static_cast<std::size_t>((turn + 1) / 2 % 2);
    std::cerr << fmt::format("launch {} of {}: {} build\n", turn + 1, 2 * plan.launches,
                             side == 0 ? "old" : "new");
    auto launch = launch_once(plan.executables.at(side), plan, directory.path(), relay);
    if (!launch) return {.signal = relay.received()};
    builds.at(side).add(std::move(*launch));
  }
  return {{std::move(builds[0]).finish(), std::move(builds[1]).finish()}};
}

}  // namespace ranksweep
