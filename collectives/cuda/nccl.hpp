#pragma once

#include <nccl.h>

#include <memory>

#include "collectives/communicator.hpp"
#include "collectives/control.hpp"
#include "kernels/shared_library.hpp"

namespace ranksweep {

/// The functions of one NCCL.
struct Nccl {
  /// Empty for the one that the system has.
  explicit Nccl(const std::string& path);

  std::string version_text() const;

  SharedLibrary library;
  int version = 0;

  RANKSWEEP_IMPORT(ncclGetVersion);
  RANKSWEEP_IMPORT(ncclGetUniqueId);
  RANKSWEEP_IMPORT(ncclCommInitRank);
  RANKSWEEP_IMPORT(ncclCommDestroy);
  RANKSWEEP_IMPORT(ncclCommGetAsyncError);
  RANKSWEEP_IMPORT(ncclGetErrorString);
  RANKSWEEP_IMPORT(ncclGetLastError);
  RANKSWEEP_IMPORT(ncclGroupStart);
  RANKSWEEP_IMPORT(ncclGroupEnd);
  RANKSWEEP_IMPORT(ncclAllReduce);
  RANKSWEEP_IMPORT(ncclAllGather);
  RANKSWEEP_IMPORT(ncclReduceScatter);
  RANKSWEEP_IMPORT(ncclBroadcast);
  RANKSWEEP_IMPORT(ncclReduce);
  RANKSWEEP_IMPORT(ncclSend);
  RANKSWEEP_IMPORT(ncclRecv);

  // Null in older versions, whose headers do not declare them either.
#define RANKSWEEP_OPTIONAL(name, ...) \
  ncclResult_t (*name)(__VA_ARGS__) = library.find<ncclResult_t(__VA_ARGS__)>(#name)  // NOLINT
  RANKSWEEP_OPTIONAL(ncclMemAlloc, void**, std::size_t);
  RANKSWEEP_OPTIONAL(ncclMemFree, void*);
  RANKSWEEP_OPTIONAL(ncclCommRegister, ncclComm_t, void*, std::size_t, void**);
  RANKSWEEP_OPTIONAL(ncclCommDeregister, ncclComm_t, void*);
  RANKSWEEP_OPTIONAL(ncclCommWindowRegister, ncclComm_t, void*, std::size_t, void**, int);
  RANKSWEEP_OPTIONAL(ncclCommWindowDeregister, ncclComm_t, void*);
  RANKSWEEP_OPTIONAL(ncclAlltoAll, const void*, void*, std::size_t, ncclDataType_t, ncclComm_t,
                     cudaStream_t);
  RANKSWEEP_OPTIONAL(ncclGather, const void*, void*, std::size_t, ncclDataType_t, int, ncclComm_t,
                     cudaStream_t);
  RANKSWEEP_OPTIONAL(ncclScatter, const void*, void*, std::size_t, ncclDataType_t, int, ncclComm_t,
                     cudaStream_t);
#undef RANKSWEEP_OPTIONAL
};

/// Collective. `nccl` must outlive it. With `has_algorithm`, calls may throw `AlgorithmRefused`.
std::unique_ptr<Communicator> make_nccl_communicator(const Nccl& nccl, const Control& ranks,
                                                     bool has_algorithm);

}  // namespace ranksweep
