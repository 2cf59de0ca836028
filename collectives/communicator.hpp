#pragma once

#include <limits>
#include <memory>
#include <string>

#include <ranksweep/collective.hpp>

#include "collectives/control.hpp"
#include "kernels/device.hpp"

namespace ranksweep {

/// The library whose collectives are measured. Making and destroying one are collective.
class Communicator {
 public:
  virtual ~Communicator() = default;

  /// Why it cannot make this call; empty if it can.
  virtual std::string why_unsupported(const CollectiveCall& call) const = 0;
  /// The call runs in place if the pointers are laid out so.
  virtual Enqueue prepare(const CollectiveCall& call, const void* send, void* receive) = 0;
  /// Throws if an operation has failed in the background.
  virtual void check_health() = 0;
  /// The ncclComm_t, or a pointer to the MPI_Comm.
  virtual void* native() const = 0;
};

/// The kernels of ranksweep_operators.cpp.
struct MpiOperators {
  LoadedKernel* combine_16_bit;
  LoadedKernel* divide;
};

/// `max_count` is the most elements that one MPI call is given.
std::unique_ptr<Communicator> make_mpi_communicator(
    const Control& control, MpiOperators operators,
    std::size_t max_count = std::numeric_limits<int>::max());

/// `path` names the library; empty for the one that the system has. Throws if it is not usable.
std::string nccl_version(const std::string& path);
std::unique_ptr<Communicator> make_nccl_communicator(const Control& control, Device& device,
                                                     const std::string& architecture,
                                                     const std::string& path);

}  // namespace ranksweep
