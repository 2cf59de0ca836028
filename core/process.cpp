#include "core/process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstring>
#include <initializer_list>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace ranksweep {
namespace {

/// Runs in a child that still shares its parent's memory, so it makes system calls alone. It
/// returns only on failure, with errno.
int become(const Command& command, char** words, char** assignments, pid_t parent) {
  if (command.detached) setsid();
  if (command.dies_with_parent && (prctl(PR_SET_PDEATHSIG, SIGTERM) != 0 || getppid() != parent))
    return ESRCH;
  const int null = open("/dev/null", O_RDWR | O_CLOEXEC);
  std::array streams{command.input < 0 ? null : command.input,
                     command.output < 0 ? null : command.output,
                     command.errors < 0 ? STDERR_FILENO : command.errors};
  if (!command.log.empty()) {
    streams[1] = streams[2] =
        open(command.log.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (streams[1] < 0) return errno;
  }
  for (int standard = 0; const int stream : streams) {
    dup2(stream, standard);
    fcntl(standard++, F_SETFD, 0);
  }
  // mpirun, for one, ignores SIGTERM if it inherits a blocked mask.
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  const sigset_t none{};
  sigprocmask(SIG_SETMASK, &none, nullptr);
  execvpe(words[0], words, assignments);
  return errno;
}

void close_once(int& descriptor) {
  if (descriptor >= 0) close(std::exchange(descriptor, -1));
}

std::atomic<int> received_signal{0};
std::atomic<std::chrono::steady_clock::time_point> first_received;

void on_interruption(int signal) {
  const auto now = std::chrono::steady_clock::now();
  if (received_signal == 0) {
    first_received = now;
    received_signal = signal;
  } else if (signal != SIGPIPE && now - first_received.load() > std::chrono::seconds(3)) {
    // Sooner than this it is a double press, or one signal that came by two routes.
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }
}

}  // namespace

std::optional<std::string> variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? std::optional<std::string>(value) : std::nullopt;
}

Variables all_variables() {
  Variables variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (const char* equals = std::strchr(*entry, '=')) {
      variables.emplace(std::string(*entry, static_cast<std::size_t>(equals - *entry)), equals + 1);
    }
  }
  return variables;
}

std::size_t memory_limit() {
  auto bytes = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0) bytes = std::min(bytes, limit.rlim_cur);
  }
  return bytes;
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

std::optional<std::string> node_name() { return variable("K8S_NODE_NAME"); }

std::string host_and_node() {
  return node_name() ? fmt::format("{} (node {})", host_name(), *node_name()) : host_name();
}

std::filesystem::path own_executable() { return std::filesystem::read_symlink("/proc/self/exe"); }

std::optional<std::filesystem::path> find_program(const std::string& name) {
  const bool is_path = name.find('/') != std::string::npos;
  for (const std::string& directory : split(is_path ? "" : variable("PATH").value_or(""), ':')) {
    const auto path = std::filesystem::path(directory) / name;
    if (access(path.c_str(), X_OK) == 0 && std::filesystem::is_regular_file(path)) return path;
  }
  return std::nullopt;
}

std::vector<char*> c_strings(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

pid_t spawn(const Command& command) {
  Variables variables = command.variables;
  variables.merge(all_variables());
  std::vector<std::string> assignments;
  for (const auto& [name, value] : variables) {
    assignments.push_back(fmt::format("{}={}", name, value));
  }
  std::vector<std::string> words = command.words;
  std::vector<char*> word_pointers = c_strings(words);
  std::vector<char*> assignment_pointers = c_strings(assignments);

  // posix_spawn cannot ask for a signal at the parent's death, and fork is slow and unsafe beside
  // torch's threads. No handler may run in the child, which shares this stack until it calls exec.
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  const pid_t parent = getpid();
  volatile int error = 0;
  // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
  const pid_t child = vfork();
  if (child == 0) {
    error = become(command, word_pointers.data(), assignment_pointers.data(), parent);
    _exit(127);
  }
  // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
  if (child < 0) error = errno;
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  if (error == 0) return child;
  if (child > 0) waitpid(child, nullptr, 0);
  throw Error("cannot start {}: {}", words.front(), std::strerror(error));
}

int shell_status(int wait_status) {
  return WIFSIGNALED(wait_status) ? exit_status::interrupted_by(WTERMSIG(wait_status))
                                  : WEXITSTATUS(wait_status);
}

int wait_for(pid_t child) {
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0) {
    throw Error("cannot wait for process {}: {}", child, std::strerror(errno));
  }
  return shell_status(status);
}

std::string describe_signal(int signal) {
  const char* name = sigabbrev_np(signal);
  if (name == nullptr) return fmt::format("signal {}", signal);
  return fmt::format("SIG{} ({})", name, sigdescr_np(signal));
}

Finished run_to_end(const std::vector<std::string>& words, const Variables& variables) {
  Pipe pipe;
  const pid_t child = spawn({.words = words,
                             .variables = variables,
                             .output = pipe.write_end(),
                             .errors = pipe.write_end()});
  pipe.close_write_end();
  std::string output;
  std::array<char, 4096> chunk{};
  for (;;) {
    const auto count = TEMP_FAILURE_RETRY(read(pipe.read_end(), chunk.data(), chunk.size()));
    if (count <= 0) return {wait_for(child), std::move(output)};
    output.append(chunk.data(), static_cast<std::size_t>(count));
  }
}

Pipe::Pipe() {
  if (pipe2(ends_, O_CLOEXEC) != 0) throw Error("cannot make a pipe: {}", std::strerror(errno));
}

Pipe::~Pipe() {
  close_read_end();
  close_write_end();
}

void Pipe::close_read_end() { close_once(ends_[0]); }
void Pipe::close_write_end() { close_once(ends_[1]); }

void defer_interruptions() {
  struct sigaction action {};
  action.sa_handler = on_interruption;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM, SIGQUIT, SIGHUP, SIGPIPE}) {
    struct sigaction earlier {};
    sigaction(signal, &action, &earlier);
    // Under nohup, a hang-up must go on being ignored.
    if (signal == SIGHUP && earlier.sa_handler == SIG_IGN) sigaction(signal, &earlier, nullptr);
  }
  // A file-size limit should be a write error, as a full disk is.
  std::signal(SIGXFSZ, SIG_IGN);
}

int interrupting_signal() { return received_signal; }

}  // namespace ranksweep
