#pragma once

#include <string>

#include <ranksweep/collective.hpp>

#include "collectives/mpi.hpp"

// Holds a communicator to one algorithm of Open MPI's `tuned` component.
namespace ranksweep {

/// Empty if it can be done.
std::string why_no_mpi_algorithm(const CollectiveCall& call, const std::string& algorithm);
/// Collective. A copy whose collectives use `algorithm` if they have one of that name.
MPI_Comm duplicate_with_algorithm(MPI_Comm ranks, const std::string& algorithm);

}  // namespace ranksweep
