#pragma once

#include "collectives/control.hpp"

namespace ranksweep {

/// All ranks of the test. The first call starts MPI.
inline const Control& world() {
  static const Control control = Control::start_mpi();
  return control;
}

}  // namespace ranksweep
