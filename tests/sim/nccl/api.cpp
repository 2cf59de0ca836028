// The functions that libnccl exports.

#include <dlfcn.h>

#include <utility>

#include "tests/sim/device/handles.hpp"
#include "tests/sim/nccl/communicator.hpp"
#include "tests/sim/nccl/error.hpp"
#include "tests/sim/nccl/reduction.hpp"
#include "tests/sim/nccl/registry.hpp"
#include "tests/sim/nccl/tuning.hpp"

using namespace sim;
using namespace sim::nccl;

namespace {

using Communicators = Handles<ncclComm_t, Communicator>;

// The calls of a group that share a communicator.
struct Batch {
  std::shared_ptr<Communicator> communicator;
  std::vector<std::shared_ptr<Stream>> streams;
  std::vector<Call> calls;
};

thread_local int group_depth = 0;
thread_local std::vector<Batch> group;

template <class Body>
ncclResult_t nccl_call(const Body& body) {
  try {
    body();
    return ncclSuccess;
  } catch (const Error& error) {
    report(error.what());
    return error.code;
  } catch (const Failure& failure) {
    report("Cuda failure " + std::to_string(failure.code) + " " + failure.what());
    return failure.code == CUDA_ERROR_INVALID_HANDLE ? ncclInvalidArgument : ncclUnhandledCudaError;
  }
}

template <class T>
T& result_at(T* pointer) {
  expect(pointer != nullptr, ncclInvalidArgument, "a null output pointer");
  return *pointer;
}

void submit_group() {
  const auto batches = std::exchange(group, {});
  require_no_fault();
  for (const Batch& batch : batches) {
    for (const auto& stream : batch.streams) {
      expect(stream->capture() == batches.front().streams.front()->capture(), ncclInvalidUsage,
             "the streams of a group must be all uncaptured or all in one capture");
    }
  }
  // A batch runs on its first stream, and ties the others to that at both ends.
  for (const auto& [communicator, streams, calls] : batches) {
    const auto others = std::span(streams).subspan(1);
    for (const auto& other : others) streams.front()->follow(other->tip());
    communicator->submit(calls, *streams.front());
    for (const auto& other : others) other->follow(streams.front()->tip());
  }
}

// NCCL checks each communicator with an exported function, which the loader may find in another
// copy.
bool is_bound_to_itself() {
  Dl_info own{};
  Dl_info bound{};
  dladdr(reinterpret_cast<void*>(&submit_group), &own);
  dladdr(dlsym(RTLD_DEFAULT, "ncclCommGetAsyncError"), &bound);
  return own.dli_fbase == bound.dli_fbase;
}

ncclResult_t enqueue(const Signature& signature, const void* input, void* output, ncclComm_t comm,
                     cudaStream_t handle, int peer = 0) {
  return nccl_call([&] {
    static const bool is_own_communicator = is_bound_to_itself();
    expect(is_own_communicator, ncclInvalidArgument, "Error: corrupted comm object detected");
    const Call call{signature, reinterpret_cast<std::uint64_t>(input),
                    reinterpret_cast<std::uint64_t>(output), peer};
    const auto communicator = Communicators::get(comm);
    const auto stream = Stream::find(handle);
    communicator->validate(call);
    if (signature.count == 0) return;
    auto batch = std::ranges::find(group, communicator, &Batch::communicator);
    if (batch == group.end()) batch = group.insert(batch, {communicator});
    if (std::ranges::count(batch->streams, stream) == 0) batch->streams.push_back(stream);
    batch->calls.push_back(call);
    if (group_depth == 0) submit_group();
  });
}

void retire(ncclComm_t comm) {
  expect(!Communicators::get(comm)->has_live_graphs(), ncclInvalidUsage,
         "a graph that captured this communicator is still alive: real NCCL would hang here");
  Communicators::remove(comm);
}

}  // namespace

ncclResult_t ncclGetVersion(int* version) {
  return nccl_call([&] { result_at(version) = settings().nccl_version; });
}

ncclResult_t ncclGetUniqueId(ncclUniqueId* id) {
  return nccl_call([&] { result_at(id) = Fabric::create(); });
}

ncclResult_t ncclCommInitRank(ncclComm_t* comm, int ranks, ncclUniqueId id, int rank) {
  return nccl_call([&] {
    expect(comm != nullptr && rank >= 0 && rank < ranks && ranks <= Fabric::max_ranks,
           ncclInvalidArgument, "invalid rank, or more than 64 ranks");
    *comm = nullptr;
    forbid_unsafe_call("ncclCommInitRank");
    open_log();
    expect(!settings().nccl_needs_newer_driver, ncclUnhandledCudaError,
           "Cuda failure 'CUDA driver version is insufficient for CUDA runtime version'");
    *comm = Communicators::add(std::make_shared<Communicator>(current_context(), id, ranks, rank));
  });
}

// No setting changes anything, and a non-blocking communicator is ready at once.
ncclResult_t ncclCommInitRankConfig(ncclComm_t* comm, int ranks, ncclUniqueId id, int rank,
                                    ncclConfig_t* config) {
  const ncclResult_t checked = nccl_call([&] {
    const ncclConfig_t initial = NCCL_CONFIG_INITIALIZER;
    expect(config == nullptr || config->magic == initial.magic, ncclInvalidArgument,
           "ncclConfig_t argument not initialized via NCCL_CONFIG_INITIALIZER");
  });
  return checked == ncclSuccess ? ncclCommInitRank(comm, ranks, id, rank) : checked;
}

ncclResult_t ncclCommSplit(ncclComm_t comm, int color, int key, ncclComm_t* part,
                           ncclConfig_t* /*config*/) {
  return nccl_call([&] {
    result_at(part) = nullptr;
    forbid_unsafe_call("ncclCommSplit");
    if (auto made = Communicators::get(comm)->split(color, key)) {
      *part = Communicators::add(std::move(made));
    }
  });
}

ncclResult_t ncclCommCount(ncclComm_t comm, int* ranks) {
  return nccl_call([&] { result_at(ranks) = Communicators::get(comm)->fabric().ranks(); });
}

ncclResult_t ncclCommUserRank(ncclComm_t comm, int* rank) {
  return nccl_call([&] { result_at(rank) = Communicators::get(comm)->fabric().rank(); });
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
  return nccl_call([&] {
    if (comm != nullptr) Communicators::get(comm)->flush();
  });
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
  return nccl_call([&] {
    if (comm != nullptr) retire(comm);
  });
}

ncclResult_t ncclCommAbort(ncclComm_t comm) {
  return nccl_call([&] {
    if (comm == nullptr) return;
    Communicators::get(comm)->abort();
    retire(comm);
  });
}

ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t* error) {
  return nccl_call([&] { result_at(error) = Communicators::get(comm)->async_error(); });
}

const char* ncclGetErrorString(ncclResult_t result) {
  switch (result) {
    case ncclSuccess: return "no error";
    case ncclUnhandledCudaError: return "unhandled cuda error";
    case ncclSystemError: return "unhandled system error";
    case ncclInvalidArgument: return "invalid argument";
    case ncclInvalidUsage: return "invalid usage";
    default: return "unknown result code";
  }
}

const char* ncclGetLastError(ncclComm_t /*comm*/) {
  thread_local std::string message;
  message = last_report();
  return message.c_str();
}

ncclResult_t ncclGroupStart() {
  ++group_depth;
  return ncclSuccess;
}

ncclResult_t ncclGroupEnd() {
  return nccl_call([] {
    expect(group_depth > 0, ncclInvalidUsage, "ncclGroupEnd: not in a group call");
    if (--group_depth == 0) submit_group();
  });
}

ncclResult_t ncclAllReduce(const void* input, void* output, size_t count, ncclDataType_t type,
                           ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  return enqueue({Kind::all_reduce, type, count, op}, input, output, comm, stream);
}

ncclResult_t ncclAllGather(const void* input, void* output, size_t count, ncclDataType_t type,
                           ncclComm_t comm, cudaStream_t stream) {
  return enqueue({Kind::all_gather, type, count}, input, output, comm, stream);
}

ncclResult_t ncclReduceScatter(const void* input, void* output, size_t count, ncclDataType_t type,
                               ncclRedOp_t op, ncclComm_t comm, cudaStream_t stream) {
  return enqueue({Kind::reduce_scatter, type, count, op}, input, output, comm, stream);
}

ncclResult_t ncclBroadcast(const void* input, void* output, size_t count, ncclDataType_t type,
                           int root, ncclComm_t comm, cudaStream_t stream) {
  return enqueue({Kind::broadcast, type, count, ncclSum, root}, input, output, comm, stream);
}

ncclResult_t ncclBcast(void* buffer, size_t count, ncclDataType_t type, int root, ncclComm_t comm,
                       cudaStream_t stream) {
  return ncclBroadcast(buffer, buffer, count, type, root, comm, stream);
}

ncclResult_t ncclReduce(const void* input, void* output, size_t count, ncclDataType_t type,
                        ncclRedOp_t op, int root, ncclComm_t comm, cudaStream_t stream) {
  return enqueue({Kind::reduce, type, count, op, root}, input, output, comm, stream);
}

ncclResult_t ncclSend(const void* input, size_t count, ncclDataType_t type, int peer,
                      ncclComm_t comm, cudaStream_t stream) {
  return enqueue({Kind::send_receive, type, count}, input, nullptr, comm, stream, peer);
}

ncclResult_t ncclRecv(void* output, size_t count, ncclDataType_t type, int peer, ncclComm_t comm,
                      cudaStream_t stream) {
  return enqueue({Kind::send_receive, type, count}, nullptr, output, comm, stream, peer);
}

// Functions that older versions lack.
namespace {

ncclResult_t mem_alloc(void** memory, size_t bytes) {
  open_log();
  return nccl_call([&] { result_at(memory) = allocate(bytes); });
}

ncclResult_t mem_free(void* memory) {
  return nccl_call([&] { release(memory); });
}

ncclResult_t comm_register(ncclComm_t comm, void* memory, size_t bytes, void** handle) {
  return nccl_call([&] {
    const bool is_off = setting("NCCL_LOCAL_REGISTER") == "0";
    result_at(handle) =
        is_off ? nullptr : add_registration(*Communicators::get(comm), memory, bytes, false);
  });
}

ncclResult_t comm_deregister(ncclComm_t comm, void* handle) {
  return nccl_call([&] { remove_registration(*Communicators::get(comm), handle, false); });
}

ncclResult_t window_register(ncclComm_t comm, void* memory, size_t bytes, void** window,
                             int flags) {
  return nccl_call([&] {
    expect(flags == 1, ncclInvalidArgument, "only symmetric windows are simulated");
    const auto communicator = Communicators::get(comm);
    communicator->make_window_state();
    result_at(window) = add_registration(*communicator, memory, bytes, true);
  });
}

ncclResult_t window_deregister(ncclComm_t comm, void* window) {
  return nccl_call([&] { remove_registration(*Communicators::get(comm), window, true); });
}

// One group, in which `transfer(rank, peer, offset of the peer's block)` is called for each peer.
template <class Transfer>
ncclResult_t with_each_peer(ncclComm_t comm, size_t count, ncclDataType_t type, Transfer transfer) {
  ncclGroupStart();
  const ncclResult_t result = nccl_call([&] {
    const Fabric& fabric = Communicators::get(comm)->fabric();
    for (int peer = 0; peer < fabric.ranks(); ++peer) {
      transfer(fabric.rank(), peer, static_cast<size_t>(peer) * count * element_bytes(type));
    }
  });
  return std::max(result, ncclGroupEnd());
}

ncclResult_t all_to_all(const char* input, char* output, size_t count, ncclDataType_t type,
                        ncclComm_t comm, cudaStream_t stream) {
  return with_each_peer(comm, count, type, [&](int /*rank*/, int peer, size_t offset) {
    ncclSend(input + offset, count, type, peer, comm, stream);
    ncclRecv(output + offset, count, type, peer, comm, stream);
  });
}

ncclResult_t gather(const char* input, char* output, size_t count, ncclDataType_t type, int root,
                    ncclComm_t comm, cudaStream_t stream) {
  return with_each_peer(comm, count, type, [&](int rank, int peer, size_t offset) {
    if (peer == root) ncclSend(input, count, type, root, comm, stream);
    if (rank == root) ncclRecv(output + offset, count, type, peer, comm, stream);
  });
}

ncclResult_t scatter(const char* input, char* output, size_t count, ncclDataType_t type, int root,
                     ncclComm_t comm, cudaStream_t stream) {
  return with_each_peer(comm, count, type, [&](int rank, int peer, size_t offset) {
    if (rank == root) ncclSend(input + offset, count, type, peer, comm, stream);
    if (peer == root) ncclRecv(output, count, type, root, comm, stream);
  });
}

}  // namespace

// dlsym asks the resolver, and so finds nothing in a version before `since`.
// NOLINTBEGIN(bugprone-macro-parentheses): it expands to declarations.
#define EXPORT_FROM(since, name, function)                            \
  extern "C" decltype(function)* resolve_##name() {                   \
    return settings().nccl_version >= (since) ? (function) : nullptr; \
  }                                                                   \
  decltype(function) exported_##name __asm__(#name) __attribute__((ifunc("resolve_" #name)))
// NOLINTEND(bugprone-macro-parentheses)

EXPORT_FROM(21900, ncclMemAlloc, mem_alloc);
EXPORT_FROM(21900, ncclMemFree, mem_free);
EXPORT_FROM(21900, ncclCommRegister, comm_register);
EXPORT_FROM(21900, ncclCommDeregister, comm_deregister);
EXPORT_FROM(22703, ncclCommWindowRegister, window_register);
EXPORT_FROM(22703, ncclCommWindowDeregister, window_deregister);
EXPORT_FROM(22803, ncclAlltoAll, all_to_all);
EXPORT_FROM(22803, ncclGather, gather);
EXPORT_FROM(22803, ncclScatter, scatter);
