#pragma once

#include "core/files.hpp"
#include "core/process.hpp"

namespace ranksweep {

/// What the user has started, and the launcher starts again for each rank. By default, that is this
/// executable.
struct Program {
  /// An interpreter with its options and its script, as they work anywhere, and as they were typed.
  std::vector<std::string> words;
  std::vector<std::string> typed_words;
  /// Runs the hidden commands that need no benchmark, and so should not load one. Through /proc,
  /// it is this very program even if a rebuild has replaced the file.
  fs::path helper = "/proc/self/exe";
  /// What a result depends on.
  std::vector<fs::path> files{"/proc/self/exe"};
  std::map<std::string, std::string> versions;
  /// Of the NVRTC that the interpreter has loaded, if it has.
  std::optional<int> cuda_major;

  bool is_interpreted() const { return !words.empty(); }
};

inline Program& this_program() {
  static Program program;
  return program;
}

}  // namespace ranksweep
