#pragma once

#include <map>
#include <string>
#include <vector>

#include "kernels/sources.hpp"
#include "launcher/console.hpp"
#include "launcher/jobs/cluster.hpp"
#include "launcher/sweep/variants.hpp"

namespace ranksweep {

struct PlannedVariant {
  ChosenVariant chosen;
  bool is_optional = false;
  /// Indices into Plan::kernels.
  std::vector<std::size_t> kernels = {};

  /// What the ranks are told.
  VariantSpec spec(std::size_t row, Backend backend) const;
};

struct PlannedKernel {
  KernelSpec spec;
  /// Unlabelled for the run's own.
  Rival rival = {};

  std::string id() const { return kernel_id(spec, rival.label); }
};

std::vector<KernelSpec> specs_of(const std::vector<PlannedKernel>& kernels);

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
  std::vector<PlannedKernel> kernels;
};

/// Throws if a world size that was asked for exceeds `capacity`, or if none is left; and for a
/// --kernel-dir or a rival that bears on no row.
Plan make_plan(const Selection& selection, Backend backend, const Capacity& capacity,
               Console& console);

}  // namespace ranksweep
