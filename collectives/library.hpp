#pragma once

#include <limits>
#include <memory>
#include <string>

#include "collectives/communicator.hpp"
#include "collectives/control.hpp"
#include "kernels/device.hpp"

namespace ranksweep {

/// One loaded NCCL or MPI, whose calls are measured. It outlives its communicators.
class Library {
 public:
  virtual ~Library() = default;

  /// Why it cannot make this call; empty if it can.
  virtual std::string why_unsupported(const CollectiveCall& call) const = 0;
  /// Collective.
  virtual std::unique_ptr<Communicator> make_communicator(const Control& ranks) = 0;
  /// Throws if the library lacks it.
  virtual void* symbol(const char* name) const = 0;
};

/// The kernels of ranksweep_operators.cpp.
struct MpiOperators {
  LoadedKernel* combine_16_bit;
  LoadedKernel* divide;
};

/// `max_count` is the most elements that one MPI call is given.
std::unique_ptr<Library> open_mpi(MpiOperators operators,
                                  std::size_t max_count = std::numeric_limits<int>::max());

/// `path` names the library; empty for the one that the system has. Throws if it is not usable.
std::string nccl_version(const std::string& path);
/// Makes a communicator of one rank on the current GPU, and returns NCCL's version and file.
std::string try_nccl(const std::string& path);
std::unique_ptr<Library> open_nccl(const std::string& path, const std::string& architecture);

}  // namespace ranksweep
