#include "core/variables.hpp"

#include <algorithm>

#include "core/names.hpp"
#include "core/program.hpp"

namespace ranksweep {

bool bears_on_results(std::string_view name) {
  // Not all of OMPI_MCA_: mpirun passes its own bookkeeping to ranks that way.
  constexpr auto prefixes =
      name_list("NCCL_", "RCCL_", "OFI_NCCL_", "FI_", "CUDA_", "OMP_", "UCX_", "OMPI_MCA_pml",
                "OMPI_MCA_btl", "OMPI_MCA_mtl", "OMPI_MCA_osc", "OMPI_MCA_coll", "OMPI_MCA_op_",
                "OMPI_MCA_mpi_yield", "OMPI_MCA_mpi_leave_pinned");
  const auto starts_name = [&](std::string_view prefix) { return name.starts_with(prefix); };
  return std::ranges::any_of(prefixes, starts_name) ||
         std::ranges::any_of(this_program().variable_prefixes, starts_name);
}

Variables variables_that_bear_on_results() {
  Variables variables = all_variables();
  std::erase_if(variables, [](const auto& entry) { return !bears_on_results(entry.first); });
  return variables;
}

Variables without_per_job_variables(Variables variables) {
  constexpr auto words = name_list("visible", "debug", "log", "dir", "directory", "path", "id",
                                   "hostid", "torchelastic");
  std::erase_if(variables, [&](const auto& entry) {
    const std::vector<std::string> parts = split(lower_case(entry.first), '_');
    return std::ranges::find_first_of(parts, words) != parts.end();
  });
  return variables;
}

}  // namespace ranksweep
