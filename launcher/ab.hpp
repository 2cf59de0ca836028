#pragma once

#include <array>
#include <string>
#include <vector>

#include "core/results.hpp"

namespace ranksweep {

struct AbPlan {
  /// The old build, then the new one.
  std::array<std::string, 2> executables;
  std::vector<std::string> run_arguments;
  int launches = 10;
};

struct AbResults {
  std::array<Results, 2> sides;
  /// The signal that ended it early, or 0.
  int signal = 0;
};

/// Launches the builds in the order old, new, new, old, ..., so that a steady drift of the machine
/// falls on both alike. Throws when a launch gives no results.
AbResults measure_ab(const AbPlan& plan);

}  // namespace ranksweep
