#pragma once

#include <array>
#include <variant>

#include "launcher/output/command_files.hpp"
#include "launcher/sweep/spec.hpp"

// The measurements of `ab`. Each array holds the old side, and then the new one.
namespace ranksweep {

/// One sweep whose two builds are the sides, so that each launch samples both.
using PairedSides = SweepSpec;

/// Sides that get launches of their own.
struct SeparateSides {
  /// A sweep of one launch, or the `run` command of another executable.
  std::array<std::variant<SweepSpec, Arguments>, 2> sweeps;
  std::size_t launches;
};

struct AbPlan {
  std::array<std::string, 2> labels;
  std::variant<PairedSides, SeparateSides> sides;
  /// Whatever on the command line may name a file that is read.
  std::vector<std::string> inputs;

  bool is_paired() const { return std::holds_alternative<PairedSides>(sides); }
};

/// Throws if one of `outputs` is an input, and when a launch gives no results.
std::array<Results, 2> measure_ab(const AbPlan& plan, const std::vector<OptionalText>& outputs);

}  // namespace ranksweep
