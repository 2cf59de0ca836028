#pragma once

#include <string>

#include "core/names.hpp"

namespace CLI {
class App;
}

namespace ranksweep {

enum class Shell { bash, zsh };

template <>
struct Names<Shell> {
  static constexpr auto what = "shell";
  static constexpr auto all = name_list("bash", "zsh");
};

/// Writes the script that completes the commands and flags of `app`, under that program's name.
/// `perf` has the flags of the nccl-tests programs.
std::string completion_script(Shell shell, const CLI::App& app, const CLI::App& perf);

}  // namespace ranksweep
