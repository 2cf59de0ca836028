#pragma once

#include <functional>
#include <set>

#include "kernels/compiler.hpp"
#include "launcher/sweep/plan.hpp"

namespace ranksweep {

struct Precompiled {
  KernelPaths paths;
  /// The compiler's log, by kernel id.
  std::map<std::string, std::string> errors;
  KernelCacheUse use;
};

using RowFilter = std::function<bool(std::size_t row)>;

/// The worker's own kernels, and those of the rows that will run.
std::vector<PlannedKernel> needed_kernels(const Plan& plan, Backend backend,
                                          const RowFilter& will_run);

/// Brings every kernel into the cache for every architecture, on all cores.
Precompiled precompile(const std::vector<PlannedKernel>& kernels,
                       const std::set<std::string>& architectures, const Compiler& compiler,
                       const Selection& selection, Console& console);

/// The `precompile` command. Returns the exit status.
int precompile_only(const Selection& selection, const std::vector<std::string>& architecture_lists);

}  // namespace ranksweep
