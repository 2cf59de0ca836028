#include "core/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "core/errors.hpp"
#include "core/text.hpp"

namespace ranksweep {
namespace {

void redirect(posix_spawn_file_actions_t& actions, int descriptor, int standard) {
  if (descriptor >= 0) {
    posix_spawn_file_actions_adddup2(&actions, descriptor, standard);
  } else if (standard != STDERR_FILENO) {
    posix_spawn_file_actions_addopen(&actions, standard, "/dev/null", O_RDWR, 0);
  }
}

void close_once(int& descriptor) {
  if (descriptor >= 0) close(std::exchange(descriptor, -1));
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

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  redirect(actions, command.input, STDIN_FILENO);
  redirect(actions, command.output, STDOUT_FILENO);
  redirect(actions, command.errors, STDERR_FILENO);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           static_cast<short>(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              (command.detached ? POSIX_SPAWN_SETSID : 0)));

  pid_t child = 0;
  const int error = posix_spawnp(&child, words.front().c_str(), &actions, &attributes,
                                 c_strings(words).data(), c_strings(assignments).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw Error("cannot start {}: {}", words.front(), std::strerror(error));
  return child;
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

}  // namespace ranksweep
