#pragma once

#include <array>

#include <ranksweep/benchmark.hpp>

#include "worker/api/operations.hpp"

namespace ranksweep {

/// A check replays the timed graph in its first rounds, and then races the ranks of a peer kernel.
constexpr int replay_rounds = 3;
constexpr int max_race_rounds = 4;

/// All that one rank's set-up of a variant has asked for. Making it involves no other rank.
struct RecordedVariant {
  Declarations declarations;
  Workload workload = {};
  std::vector<Operation> call = {};
  std::vector<Operation> reset = {};
  /// What the fill and check hooks record, in all rounds.
  std::vector<Operation> hooks = {};

  /// Runs the user's code, and lets through what that throws.
  void set_up(const SetupFunction& function, const Case& what);

  std::array<const std::vector<Operation>*, 3> sequences() const { return {&call, &reset, &hooks}; }
  /// All that must be the same on every rank for them to stay in step.
  std::string signature() const;

  bool uses(MemoryKind kind) const;
  bool uses_peers() const { return uses(MemoryKind::peer); }
  /// Whether this rank's call does anything within its group of that split.
  bool works_within(std::size_t split) const;
  bool waits_for_other_ranks() const;
  /// A call has a root or an exchange, so some ranks have more to do than others.
  bool has_unequal_roles() const;
  bool has_branches() const;
};

}  // namespace ranksweep
