#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "core/results.hpp"
#include "launcher/run.hpp"

namespace ranksweep {

struct AbSide {
  std::string label;
  /// Empty for this program.
  std::string executable;
  /// For `run`, after those that both sides have.
  std::vector<std::string> arguments;
};

/// Reads the arguments of this program's `run`.
using RunReader = std::function<RunOptions(const std::vector<std::string>&)>;

struct AbPlan {
  /// The old one, then the new one.
  std::array<AbSide, 2> sides;
  std::vector<std::string> run_arguments;
  int launches = 10;
  RunReader read_run;
};

struct AbResults {
  std::array<Results, 2> sides;
  bool are_paired = false;
  /// The signal that ended it early, or 0.
  int signal = 0;
};

/// In pairs if it can, and else in turn. Throws when a launch gives no results.
AbResults measure_ab(const AbPlan& plan);

/// Both sides in each launch. Absent unless they are this program, and differ only as rivals can.
std::optional<AbResults> measure_in_pairs(const AbPlan& plan);
/// Launches the sides in the order old, new, new, old, ..., so that a steady drift of the machine
/// falls on both alike.
AbResults measure_in_turn(const AbPlan& plan);

}  // namespace ranksweep
