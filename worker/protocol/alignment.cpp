#include "worker/protocol/alignment.hpp"

#include <ranksweep/device/peers.h>

#include "core/errors.hpp"

namespace ranksweep {

Alignment::Alignment(Rank& rank) {
  if (rank.control().size() == 1) return;
  if (!use_peer_barrier(rank)) use_all_reduce(rank);
  // NCCL connects and loads its kernel in the first call, which a shut gate would block.
  rank.stream().wait();
  rank.control().barrier();
  enqueue_();
  rank.stream().wait();
}

bool Alignment::use_peer_barrier(Rank& rank) {
  const Control& job = rank.control();
  // Whoever turns NCCL's peer access off may know that it hangs here.
  const bool is_trusted = variable("NCCL_P2P_DISABLE").value_or("0") == "0";
  if (!job.all(is_trusted && rank.placement().ranks_on_host == job.size()) ||
      job.size() > device::max_peers) {
    return false;
  }
  Stream& stream = rank.stream();
  arena_ = allocate_cuda_ipc(job, rank.device(), stream, sizeof(device::BarrierState));
  if (arena_.blocks.empty()) return false;

  device::Barrier barrier{.rank = job.rank(), .size = job.size()};
  for (int peer = 0; peer < job.size(); ++peer) {
    barrier.of[peer] = reinterpret_cast<device::BarrierState*>(arena_.blocks[std::size_t(peer)]);
  }
  stream.set(barrier.own(), 0, sizeof(device::BarrierState));
  enqueue_ = [&rank, &stream, &align = rank.kernel(harness_kernel::align), barrier]() mutable {
    barrier.timeout_ns = static_cast<device::uint64>(rank.deadline_seconds() * 1e9);
    align(stream, {.threads = {32}}, barrier);
  };
  return true;
}

/// Not on the measured communicator: that may lack an all-reduce, and frees what its old graphs
/// held in a later call, which would wait for the gate.
void Alignment::use_all_reduce(Rank& rank) {
  element_ = rank.device().allocate(sizeof(float));
  if (!element_) throw Error("the GPU has no free memory");
  rank.stream().set(element_.get(), 0, sizeof(float));
  enqueue_ = rank.groups().harness_communicator().prepare(
      rank.stream(), {Collective::all_reduce, DataType::fp32, 1, rank.control().size()},
      element_.get(), element_.get());
  leaves_skew_ = true;
}

}  // namespace ranksweep
