#pragma once

#include <chrono>

#include "core/files.hpp"
#include "core/process.hpp"

namespace ranksweep {

/// What the user has started, and the launcher starts again for each rank. The defaults describe
/// this executable; the Python package replaces them.
struct Program {
  /// An interpreter with its options and its script, as they work anywhere, and as they were typed.
  std::vector<std::string> words;
  std::vector<std::string> typed_words;
  /// Runs the hidden commands that need no benchmark, and so should not load one. Through /proc,
  /// it is this very program even if a rebuild has replaced the file.
  fs::path helper = "/proc/self/exe";
  /// The files that a result depends on, and the verb for changing them in messages.
  std::vector<fs::path> files{"/proc/self/exe"};
  std::string change_verb = "rebuild";
  std::map<std::string, std::string> versions;
  /// Prefixes of further environment variables that bear on results.
  std::vector<std::string> variable_prefixes;
  /// The source files of the `harness_kernel`s that its variants need.
  std::vector<std::string> harness_sources{"ranksweep_fill", "ranksweep_gate",
                                           "ranksweep_operators"};
  /// The major version of the NVRTC that it has already loaded, if any.
  std::optional<int> cuda_major;
  /// Its benchmarks call an NCCL that it has loaded itself, so ranksweep cannot choose another.
  bool loads_nccl = false;
  /// How long a rank waits before it reports an error that a peer's death may have caused.
  std::chrono::milliseconds error_delay{0};

  /// The command that starts it again.
  std::vector<std::string> command() const {
    return words.empty() ? std::vector{own_executable().string()} : words;
  }
};

inline Program& this_program() {
  static Program program;
  return program;
}

}  // namespace ranksweep
