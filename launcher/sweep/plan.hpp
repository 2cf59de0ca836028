#pragma once

#include <string>
#include <vector>

#include "kernels/sources.hpp"
#include "launcher/output/console.hpp"
#include "launcher/output/row_sink.hpp"
#include "launcher/sweep/executor.hpp"
#include "launcher/sweep/variants.hpp"

namespace ranksweep {

/// How one row is run.
struct PlannedVariant {
  ChosenVariant chosen;
  /// An index into `Plan::cases`.
  std::size_t case_index = 0;
  /// See `VariantSpec::is_optional`.
  bool is_optional = false;
  /// Indices into `Plan::kernels`.
  std::vector<std::size_t> kernels = {};

  /// What the ranks are told.
  VariantSpec spec(std::size_t row) const;
};

struct PlannedKernel {
  KernelSpec spec;
  Build build = {};

  std::string id() const { return kernel_id(spec, build.label); }
};

std::vector<KernelSpec> specs_of(const std::vector<PlannedKernel>& kernels);

struct PlannedCase {
  /// The reference is the first.
  CaseRows rows;
  /// An index into `Plan::jobs`.
  std::size_t job = 0;
  /// The values before the benchmark normalized them.
  Params axis_values;
  /// Whether each of the benchmark's parts has a row, and an unchanged one.
  bool has_all_parts = false;
};

/// The cases that one set of ranks runs.
struct PlannedJob {
  int world_size;
  Variables variables;
  /// See `JobSpec::colors`.
  std::vector<int> colors;
  /// Indices into `Plan::cases`.
  std::vector<std::size_t> cases;
  /// Whether some row holds the library to an algorithm.
  bool has_algorithm = false;
};

struct Plan {
  std::vector<PlannedJob> jobs;
  std::vector<PlannedCase> cases;
  /// One for each row.
  std::vector<PlannedVariant> variants;
  std::vector<PlannedKernel> kernels;
};

/// Also returns the rows, of which each is `planned`, or already skipped or failed. Throws if a
/// world size that was asked for exceeds `capacity`, or if none is left; and for a kernel directory
/// or a build that bears on no row.
std::pair<Plan, std::vector<Row>> make_plan(const Selection& selection, Backend backend,
                                            const Capacity& capacity, Console& console);

}  // namespace ranksweep
