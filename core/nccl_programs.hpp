#pragma once

#include <algorithm>
#include <optional>
#include <string>

#include "core/names.hpp"

// The programs of nccl-tests, each of which is one of our benchmarks.
namespace ranksweep {

/// "all_reduce" for "/opt/all_reduce_perf" and "all_reduce_perf_mpi"; empty for another name.
inline std::string benchmark_of_program(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  const std::size_t end = name.find("_perf");
  return std::string(end == std::string_view::npos ? "" : name.substr(0, end));
}

/// The collective whose sizes and columns it has. Absent where nccl-tests has no such program.
inline std::optional<Collective> shape_of_program(std::string_view benchmark) {
  if (benchmark == "alltoallv") return Collective::alltoall;
  if (benchmark == "hypercube") return Collective::all_gather;
  const auto& names = Names<Collective>::all;
  const auto* const found = std::ranges::find(names, benchmark);
  if (found == names.end()) return std::nullopt;
  return static_cast<Collective>(found - names.begin());
}

}  // namespace ranksweep
