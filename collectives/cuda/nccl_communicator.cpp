#include <algorithm>
#include <thread>

#include "collectives/cuda/nccl.hpp"
#include "collectives/library.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"

// Null unless the executable links an NCCL of its own.
#pragma weak ncclGetVersion

namespace ranksweep {
namespace {

/// In the order of DataType. The fp8 types go by number, since headers before 2.24 lack them.
ncclDataType_t nccl_type(DataType type) {
  constexpr std::array<int, 12> types{ncclBfloat16, ncclFloat16, ncclFloat32, ncclFloat64,
                                      ncclInt8,     ncclUint8,   ncclInt32,   ncclUint32,
                                      ncclInt64,    ncclUint64,  10,          11};
  return static_cast<ncclDataType_t>(types.at(static_cast<std::size_t>(type)));
}

ncclRedOp_t nccl_op(Op op) {
  constexpr std::array ops{ncclSum, ncclProd, ncclMin, ncclMax, ncclAvg};
  return ops.at(static_cast<std::size_t>(op));
}

/// What `rank` sends in a collective that older NCCL has no call for.
std::vector<Message> sends_of(const CollectiveCall& call, int rank, std::byte* send) {
  const std::size_t bytes = call.count * size_of(call.type);
  if (call.collective == Collective::sendrecv) return {{(rank + 1) % call.world_size, send, bytes}};
  if (call.collective == Collective::gather) return {{call.root, send, bytes}};
  std::vector<Message> sends;
  for (int peer = 0; call.send_count(rank) > 0 && peer < call.world_size; ++peer) {
    sends.push_back({peer, send + static_cast<std::size_t>(peer) * bytes, bytes});
  }
  return sends;
}

std::vector<Message> receives_of(const CollectiveCall& call, int rank, std::byte* receive) {
  const std::size_t element = size_of(call.type);
  std::vector<Message> receives;
  for (const BlockSource& block : call.sources(rank)) {
    receives.push_back(
        {block.rank, receive + block.receive_offset * element, call.count * element});
  }
  return receives;
}

/// In place, a root's own block is where it belongs already.
void drop_idle_transfer(std::vector<Message>& sends, std::vector<Message>& receives, int rank) {
  const auto sent = std::ranges::find(sends, rank, &Message::peer);
  const auto wanted = std::ranges::find(receives, rank, &Message::peer);
  if (sent == sends.end() || wanted == receives.end() || sent->memory != wanted->memory) return;
  sends.erase(sent);
  receives.erase(wanted);
}

#define RANKSWEEP_NCCL(function, ...) finish(nccl_.function(__VA_ARGS__), #function)

class NcclCommunicator final : public Communicator {
 public:
  NcclCommunicator(const Nccl& nccl, const Control& control, bool has_algorithm)
      : nccl_(nccl), rank_(control.rank()), has_algorithm_(has_algorithm) {
    ncclUniqueId id{};
    if (control.is_root()) RANKSWEEP_NCCL(ncclGetUniqueId, &id);
    control.broadcast({id.internal, sizeof id}).copy(id.internal, sizeof id);
    // NCCL blocks, and some MPIs finish a broadcast only while its root still calls them.
    control.barrier();
    control.enter_sync_point();
    RANKSWEEP_NCCL(ncclCommInitRank, &comm_, control.size(), id, rank_);
  }

  /// Every graph that captured it must be gone, or this waits for ever.
  ~NcclCommunicator() override { nccl_.ncclCommDestroy(comm_); }

  Enqueue prepare(Stream& on, const CollectiveCall& call, const void* send,
                  void* receive) override {
    auto* const stream = static_cast<cudaStream_t>(on.native());
    const std::size_t count = call.count;
    const ncclDataType_t type = nccl_type(call.type);
    const ncclRedOp_t op = nccl_op(call.op);
    const int root = call.root;
    switch (call.collective) {
      case Collective::all_reduce:
        return [=, this] {
          RANKSWEEP_NCCL(ncclAllReduce, send, receive, count, type, op, comm_, stream);
        };
      case Collective::all_gather:
        return
            [=, this] { RANKSWEEP_NCCL(ncclAllGather, send, receive, count, type, comm_, stream); };
      case Collective::reduce_scatter:
        return [=, this] {
          RANKSWEEP_NCCL(ncclReduceScatter, send, receive, count, type, op, comm_, stream);
        };
      case Collective::broadcast:
        return [=, this] {
          RANKSWEEP_NCCL(ncclBroadcast, send, receive, count, type, root, comm_, stream);
        };
      case Collective::reduce:
        return [=, this] {
          RANKSWEEP_NCCL(ncclReduce, send, receive, count, type, op, root, comm_, stream);
        };
      case Collective::alltoall:
        if (nccl_.ncclAlltoAll == nullptr) break;
        return
            [=, this] { RANKSWEEP_NCCL(ncclAlltoAll, send, receive, count, type, comm_, stream); };
      case Collective::gather:
        if (nccl_.ncclGather == nullptr) break;
        return [=, this] {
          RANKSWEEP_NCCL(ncclGather, send, receive, count, type, root, comm_, stream);
        };
      case Collective::scatter:
        if (nccl_.ncclScatter == nullptr) break;
        return [=, this] {
          RANKSWEEP_NCCL(ncclScatter, send, receive, count, type, root, comm_, stream);
        };
      case Collective::sendrecv: break;
    }
    auto sends = sends_of(call, rank_, static_cast<std::byte*>(const_cast<void*>(send)));
    auto receives = receives_of(call, rank_, static_cast<std::byte*>(receive));
    drop_idle_transfer(sends, receives, rank_);
    return prepare_exchange(on, std::move(sends), std::move(receives));
  }

  Enqueue prepare_exchange(Stream& on, std::vector<Message> sends,
                           std::vector<Message> receives) override {
    return [=, this, stream = static_cast<cudaStream_t>(on.native())] {
      check(nccl_.ncclGroupStart(), "ncclGroupStart");
      for (const auto& [peer, memory, bytes] : sends) {
        check(nccl_.ncclSend(memory, bytes, ncclUint8, peer, comm_, stream), "ncclSend");
      }
      for (const auto& [peer, memory, bytes] : receives) {
        check(nccl_.ncclRecv(memory, bytes, ncclUint8, peer, comm_, stream), "ncclRecv");
      }
      finish(nccl_.ncclGroupEnd(), "ncclGroupEnd");
    };
  }

  void as_one_group(const std::function<void()>& calls) override {
    check(nccl_.ncclGroupStart(), "ncclGroupStart");
    calls();
    finish(nccl_.ncclGroupEnd(), "ncclGroupEnd");
  }

  std::function<void()> enroll(MemoryKind kind, void* memory, std::size_t bytes) override {
    void* handle = nullptr;
    if (kind == MemoryKind::window) {
      constexpr int symmetric = 1;
      RANKSWEEP_NCCL(ncclCommWindowRegister, comm_, memory, bytes, &handle, symmetric);
    } else {
      RANKSWEEP_NCCL(ncclCommRegister, comm_, memory, bytes, &handle);
    }
    return [=, this] {
      // Null where the user has turned registration off.
      if (handle == nullptr) return;
      if (kind == MemoryKind::window)
        return RANKSWEEP_NCCL(ncclCommWindowDeregister, comm_, handle);
      RANKSWEEP_NCCL(ncclCommDeregister, comm_, handle);
    };
  }

  void check_health() override { check(state(), "an NCCL operation"); }
  void* native() const override {
    auto* const linked = &::ncclGetVersion;
    if (linked == nullptr || linked == nccl_.ncclGetVersion) return comm_;
    throw Error(
        "the communicator belongs to {}, but this executable links another copy of NCCL, which "
        "must not be given it; link NCCL as a shared library and choose it with LD_LIBRARY_PATH "
        "instead of --nccl-lib or NCCL_HOME",
        nccl_.library.path().string());
  }

 private:
  ncclResult_t state() const {
    ncclResult_t background = ncclSuccess;
    const ncclResult_t asking = nccl_.ncclCommGetAsyncError(comm_, &background);
    return asking != ncclSuccess ? asking : background;
  }

  void check(ncclResult_t result, const char* call) const {
    if (result == ncclSuccess || result == ncclInProgress) return;
    const std::string_view detail = trim(nccl_.ncclGetLastError(comm_));
    // NCCL then clears the communicator's plans, and it goes on working.
    if (has_algorithm_ && detail.find("algorithm/protocol available") != std::string_view::npos)
      throw AlgorithmRefused("NCCL has no such algorithm for this call on this hardware");
    throw Error("{} failed: {}{}{}", call, nccl_.ncclGetErrorString(result),
                detail.empty() ? "" : ": ", detail);
  }

  /// With NCCL_COMM_BLOCKING=0 a call returns before it has reached the stream.
  void finish(ncclResult_t result, const char* call) const {
    for (; result == ncclInProgress; result = state()) std::this_thread::yield();
    check(result, call);
  }

  const Nccl& nccl_;
  int rank_;
  bool has_algorithm_;
  ncclComm_t comm_ = nullptr;
};

}  // namespace

std::unique_ptr<Communicator> make_nccl_communicator(const Nccl& nccl, const Control& ranks,
                                                     bool has_algorithm) {
  return std::make_unique<NcclCommunicator>(nccl, ranks, has_algorithm);
}

}  // namespace ranksweep
