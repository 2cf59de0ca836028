#pragma once

#include <chrono>
#include <functional>

#include "core/files.hpp"
#include "core/process.hpp"

namespace ranksweep {

/// What the user has started, and the launcher starts again for each rank. The defaults describe
/// this executable; the Python package replaces them.
struct Program {
  /// An interpreter with its options and its script, as they work anywhere, and as they were typed.
  std::vector<std::string> words;
  std::vector<std::string> typed_words;
  /// A script with flags of its own is started again with all its `arguments`. `own_flags` are
  /// those that it has kept from ranksweep.
  Arguments arguments;
  Arguments own_flags;
  /// Whether a user could start it again with `typed_words`, `own_flags` and other flags of `run`.
  bool can_be_repeated = true;
  /// False for rs.measure, which leaves the process's signals, variables and CPUs alone, and never
  /// ends it.
  bool owns_process = true;
  /// Runs the hidden commands that need no benchmark, and so should not load one. Through /proc,
  /// it is this very program even if a rebuild has replaced the file.
  fs::path helper = "/proc/self/exe";
  /// The files that a result depends on, and the verb for changing them in messages.
  std::vector<fs::path> files{"/proc/self/exe"};
  std::string change_verb = "rebuild";
  /// A benchmark that is in no file travels with each job, as text, and ranks call `load` with it.
  std::string payload;
  void (*load)(const std::string& payload) = nullptr;
  /// See `build_id`, which fills it.
  std::string digest_of_files;
  std::map<std::string, std::string> versions;
  /// Prefixes of further environment variables that bear on results.
  std::vector<std::string> variable_prefixes;
  /// The source files of the `harness_kernel`s that its variants need.
  std::vector<std::string> harness_sources{"ranksweep_fill", "ranksweep_gate",
                                           "ranksweep_operators"};
  /// The major version of the CUDA libraries that it has already loaded, if any.
  std::optional<int> cuda_major;
  /// Asks those libraries whether there is a GPU.
  std::function<bool()> sees_gpu = [] { return false; };
  /// Its benchmarks call an NCCL that it has loaded itself, so ranksweep cannot choose another.
  bool loads_nccl = false;
  /// How long a rank waits before it reports an error that a peer's death may have caused.
  std::chrono::milliseconds error_delay{0};

  /// Starts it again, for a hidden command and its absolute path. A script's parser might refuse
  /// those words, so they go to the interpreter, which keeps any option that follows -X.
  Arguments command(const Arguments& hidden, const fs::path& executable = own_executable()) const {
    Arguments all{words.empty() ? executable.string() : words.front()};
    for (const std::string& word : hidden) {
      if (!words.empty()) all.emplace_back("-X");
      all.push_back(word);
    }
    if (!words.empty()) all.insert(all.end(), words.begin() + 1, words.end());
    all.insert(all.end(), arguments.begin(), arguments.end());
    return all;
  }
};

inline Program& this_program() {
  static Program program;
  return program;
}

}  // namespace ranksweep
