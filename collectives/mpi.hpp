#pragma once

#include <mpi.h>

#include <array>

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

}  // namespace ranksweep

/// Calls an MPI function and throws if it fails.
#define RANKSWEEP_MPI(function, ...) ::ranksweep::check_mpi(function(__VA_ARGS__), #function)
