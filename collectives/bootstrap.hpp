#pragma once

#include <memory>

#include "collectives/control.hpp"
#include "core/files.hpp"

namespace ranksweep {

/// How the processes of a job find each other.
class Bootstrap {
 public:
  virtual ~Bootstrap() = default;

  /// All ranks of the job.
  virtual Control control() const = 0;
  /// Collective, and for once. Returns a file on this host. Whole lines that any process appends to
  /// it are carried to rank 0, which appends them to its `inbox`, even while the ranks are stuck.
  /// The path is empty where that cannot be done. A rank ends once it has not reached rank 0 for
  /// `patience` seconds.
  virtual fs::path open_relay(const fs::path& inbox, double patience) = 0;
  /// Collective.
  virtual void finish() = 0;
};

/// Starts MPI. The relay needs its support for threads, which slows the measured calls of MPI, so
/// it must be asked for.
std::unique_ptr<Bootstrap> join_mpi_job(bool wants_relay);

/// The Python that has torch, for `join_torchrun_job`. The Python package sets it.
constexpr const char* python_variable = "RANKSWEEP_PYTHON";
/// Meets the other ranks in torchrun's store, and does not start MPI.
std::unique_ptr<Bootstrap> join_torchrun_job();

}  // namespace ranksweep
