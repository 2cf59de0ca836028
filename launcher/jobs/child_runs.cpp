#include "launcher/jobs/child_runs.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include "analysis/input/input.hpp"
#include "analysis/report/display.hpp"
#include "core/errors.hpp"
#include "core/process.hpp"
#include "core/program.hpp"

namespace ranksweep {
namespace {

/// Not `spawn`: only the child itself can ask for a signal at its parent's death.
pid_t start_child(std::vector<std::string> words, const fs::path& messages) {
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

}  // namespace

std::vector<std::string> own_command() {
  const Program& program = this_program();
  return program.is_interpreted() ? program.words : std::vector{own_executable().string()};
}

ChildRuns::ChildRuns() : directory_(variable("TMPDIR").value_or("/tmp")) {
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

ChildRuns::~ChildRuns() {
  for (const auto& [child, number] : numbers_) kill(child, SIGTERM);
  for (const auto& [child, number] : numbers_) TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  pthread_sigmask(SIG_SETMASK, &previous_, nullptr);
}

fs::path ChildRuns::file(std::size_t number, const char* extension) const {
  return directory_.path() / fmt::format("{}.{}", number, extension);
}

void ChildRuns::start(std::size_t number, std::vector<std::string> words) {
  fs::remove(file(number, "json"));
  words.insert(words.end(), {"--json", file(number, "json")});
  numbers_[start_child(std::move(words), file(number, "log"))] = number;
}

ChildRuns::Ended ChildRuns::wait() {
  for (;;) {
    for (const auto& [child, number] : numbers_) {
      int status = 0;
      if (waitpid(child, &status, WNOHANG) != 0)
        return collect(numbers_.extract(child).mapped(), shell_status(status));
    }
    // With a limit, since another thread, as of an interpreter's library, may take the SIGCHLD.
    const timespec patience{.tv_nsec = 200'000'000};
    const int received = sigtimedwait(&watched_, nullptr, &patience);
    if (received < 0 || received == SIGCHLD) continue;
    if (signal_ == 0) signal_ = received;
    for (const auto& [child, number] : numbers_)
      kill(child, received == SIGPIPE ? SIGTERM : received);
  }
}

ChildRuns::Ended ChildRuns::collect(std::size_t number, int status) const {
  const std::string said = last_lines(read_file_if_present(file(number, "log")), 20);
  Ended ended{number, status, {}, join(printable_lines(said), "\n")};
  const fs::path result = file(number, "json");
  if (signal_ != 0 || !fs::exists(result)) return ended;
  std::ifstream in = open_for_reading(result);
  ended.results = read_input(in, "the result of a launch", fs::file_size(result), {}).results;
  return ended;
}

}  // namespace ranksweep
