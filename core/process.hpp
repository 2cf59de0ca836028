#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace ranksweep {

using Arguments = std::vector<std::string>;
using Variables = std::map<std::string, std::string>;

std::optional<std::string> variable(const char* name);
Variables all_variables();
std::string host_name();
/// The Kubernetes node that runs this pod, if its manifest sets K8S_NODE_NAME.
std::optional<std::string> node_name();
/// For messages: "gpu07", or "worker-1 (node gpu07)".
std::string host_and_node();
/// The bytes that this process may use: what ulimit allows, and at most the physical memory.
std::size_t memory_limit();
std::filesystem::path own_executable();
/// Searches PATH as a shell would.
std::optional<std::filesystem::path> find_program(const std::string& name);

struct Command {
  std::vector<std::string> words;
  /// Added to this process's variables.
  Variables variables = {};
  /// The child's standard input and output; -1 is /dev/null.
  int input = -1;
  int output = -1;
  /// -1 leaves the child this process's standard error.
  int errors = -1;
  /// If given, output and errors are appended to this file instead.
  std::filesystem::path log = {};
  /// Keeps a terminal's Ctrl-C from reaching the child.
  bool detached = false;
  /// The child gets SIGTERM when the thread that started it ends, however that happens.
  bool dies_with_parent = false;
};

/// Pointers to `strings`, and a null one, as exec takes them.
std::vector<char*> c_strings(std::vector<std::string>& strings);

/// Starts the command with no signal blocked or ignored, and without a shell.
pid_t spawn(const Command& command);
/// The exit status, or 128 + the signal that ended it.
int wait_for(pid_t child);
int shell_status(int wait_status);
/// "SIGSEGV (Segmentation fault)"
std::string describe_signal(int signal);

struct Finished {
  int status;
  /// Standard output and error together.
  std::string output;
};

Finished run_to_end(const std::vector<std::string>& words, const Variables& variables = {});

/// Both ends close on exec and on destruction.
class Pipe {
 public:
  Pipe();
  Pipe(const Pipe&) = delete;
  Pipe& operator=(const Pipe&) = delete;
  ~Pipe();

  int read_end() const { return ends_[0]; }
  int write_end() const { return ends_[1]; }
  void close_read_end();
  void close_write_end();

 private:
  int ends_[2]{-1, -1};
};

/// From now on SIGINT, SIGTERM, SIGQUIT, SIGHUP and SIGPIPE only set `interrupting_signal`, so that
/// a sweep can stop its ranks and print what it has. Another one some seconds later ends the
/// process.
void defer_interruptions();

/// The first of those signals that has come, or 0.
int interrupting_signal();

/// Unwinds a loop of sweeps after such a signal. It is no std::exception, since it is no error.
struct Interrupted {};

inline void throw_if_interrupted() {
  if (interrupting_signal() != 0) throw Interrupted{};
}

}  // namespace ranksweep
