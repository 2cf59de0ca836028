#pragma once

#include <mpi.h>

#include <array>
#include <string>

#include <ranksweep/collective.hpp>

#include "collectives/control.hpp"
#include "core/errors.hpp"

namespace ranksweep {

inline void check_mpi(int result, const char* call) {
  if (result == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(result, text.data(), &length);
  throw Error("{} failed: {}", call, text.data());
}

/// Throws if `control` does not run over MPI.
MPI_Comm mpi_comm(const Control& control);

/// Why a call cannot be held to that algorithm of Open MPI's `tuned` component. Empty if it can.
std::string why_no_mpi_algorithm(const CollectiveCall& call, const std::string& algorithm);
/// Collective. A copy whose collectives use `algorithm` if they have one of that name.
MPI_Comm duplicate_with_algorithm(MPI_Comm ranks, const std::string& algorithm);

}  // namespace ranksweep

/// Calls an MPI function and throws if it fails.
#define RANKSWEEP_MPI(function, ...) ::ranksweep::check_mpi(function(__VA_ARGS__), #function)
