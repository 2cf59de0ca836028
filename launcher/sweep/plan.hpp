#pragma once

#include <map>
#include <string>
#include <vector>

#include "kernels/sources.hpp"
#include "launcher/console.hpp"
#include "launcher/jobs/cluster.hpp"

namespace ranksweep {

struct PlannedVariant {
  /// Without the "#2" of a control row.
  std::string name;
  /// Indices into Plan::kernels.
  std::vector<std::size_t> kernels;
};

/// Its rows are adjacent, the reference first.
struct PlannedCase {
  std::size_t first_row;
  /// Before the benchmark normalized them.
  Params axis_values;
  std::vector<PlannedVariant> variants;
  /// --variant has left out none of the benchmark's parts.
  bool has_all_parts = false;
};

/// The cases that one job runs.
struct PlannedLaunch {
  int world_size;
  Variables variables;
  /// See `JobSpec::colors`.
  std::vector<int> colors;
  std::vector<PlannedCase> cases;
};

struct Plan {
  /// Each is `planned`, or already skipped or failed.
  std::vector<Row> rows;
  std::vector<PlannedLaunch> launches;
  std::vector<KernelSpec> kernels;
};

/// Throws if a world size that was asked for exceeds `capacity`, or if none is left.
Plan make_plan(const Selection& selection, Backend backend, const Capacity& capacity,
               Console& console);

}  // namespace ranksweep
