#pragma once

#include <limits>
#include <memory>
#include <string>

#include "collectives/communicator.hpp"
#include "collectives/control.hpp"
#include "core/errors.hpp"
#include "kernels/device.hpp"

namespace ranksweep {

/// A call was not made, on any of its ranks, since the algorithm that was asked for cannot run it.
struct AlgorithmRefused : Error {
  using Error::Error;
};

/// One loaded NCCL or MPI, whose calls are measured. It outlives its communicators. If it was
/// opened with an algorithm, they use no other.
class Library {
 public:
  virtual ~Library() = default;

  /// Why it cannot make this call; empty if it can.
  virtual std::string why_unsupported(const CollectiveCall& call) const = 0;
  /// The same for one of the kinds of memory that come from it.
  virtual std::string why_unsupported(MemoryKind kind) const = 0;
  /// Allocates with the library's allocator. Null when there is not enough memory.
  virtual Memory allocate(std::size_t bytes) = 0;

  /// Whether a communicator obeys the user's choice of algorithm and protocol.
  enum class Tuning { users, library };
  /// Collective.
  virtual std::unique_ptr<Communicator> make_communicator(const Control& ranks, Tuning tuning) = 0;

  /// What it chose for the collectives that `calls` makes; empty where it does not say.
  virtual std::string algorithms_of(const std::function<void()>& calls) = 0;
  /// Looks up a function of the library, and throws if there is none.
  virtual void* symbol(const char* name) const = 0;
};

inline bool is_fp8(DataType type) { return is_floating(type) && size_of(type) == 1; }

/// The kernels of ranksweep_operators.cpp.
struct MpiOperators {
  LoadedKernel* combine_16_bit;
  LoadedKernel* divide;
};

/// `max_count` is the most elements that one MPI call is given.
std::unique_ptr<Library> open_mpi(MpiOperators operators, const std::string& algorithm = "",
                                  std::size_t max_count = std::numeric_limits<int>::max());

/// The version of the NCCL at `path`, or with no path of the system's. Throws if it is not usable.
std::string nccl_version(const std::string& path);
/// Makes a communicator of one rank on the current GPU, and returns NCCL's version and file.
std::string try_nccl(const std::string& path);
/// With `calls`, each call costs a line of text, which `algorithms_of` reads.
enum class NcclLogging { off, start, calls };
std::unique_ptr<Library> open_nccl(const std::string& path, const std::string& architecture,
                                   NcclLogging logging = NcclLogging::off,
                                   const std::string& algorithm = "");

/// Ranks set this unless the user has. A graph would otherwise register the whole allocation
/// behind each buffer, which some versions leak, and others still use once it is freed.
inline const std::pair<const char*, const char*> nccl_graph_registration{"NCCL_GRAPH_REGISTER",
                                                                         "0"};
/// The nccl-tests programs set this instead, as nccl-tests does.
inline const std::pair<const char*, const char*> nccl_tests_scheduling{
    "NCCL_NVLINK_UTIL_CENTRIC_SCHED_ENABLE", "1"};

}  // namespace ranksweep
