#include "worker/protocol/graph_timer.hpp"

#include <atomic>
#include <limits>

#include <ranksweep/device/peers.h>

#include "core/errors.hpp"

namespace ranksweep {
namespace {

struct GateFlags {
  std::atomic<std::uint32_t> open;
  std::atomic<std::uint32_t> timed_out;
};

/// The host needs microseconds to open the gate, unless a launch blocks behind it.
constexpr std::uint64_t gate_timeout_ns = 2'000'000'000;

}  // namespace

GraphTimer::GraphTimer(Rank& rank)
    : StreamTimer(rank), gate_(rank.device().allocate_mapped(sizeof(GateFlags))) {
  if (rank.control().size() == 1) return;
  if (!align_by_peer_barrier()) align_by_all_reduce();
  // NCCL connects and loads its kernel in the first call, which a shut gate would block.
  rank.stream().wait();
  rank.control().barrier();
  align_();
  rank.stream().wait();
}

bool GraphTimer::align_by_peer_barrier() {
  const Control& job = rank_.control();
  // Whoever turns NCCL's peer access off may know that it hangs here.
  const bool is_trusted = variable("NCCL_P2P_DISABLE").value_or("0") == "0";
  if (!job.all(is_trusted && rank_.placement().ranks_on_host == job.size()) ||
      job.size() > device::max_peers) {
    return false;
  }
  Stream& stream = rank_.stream();
  barrier_memory_ = allocate_cuda_ipc(job, rank_.device(), stream, sizeof(device::BarrierState));
  if (barrier_memory_.blocks.empty()) return false;

  device::Barrier barrier{.rank = job.rank(), .size = job.size()};
  for (int peer = 0; peer < job.size(); ++peer) {
    barrier.of[peer] =
        reinterpret_cast<device::BarrierState*>(barrier_memory_.blocks[std::size_t(peer)]);
  }
  stream.set(barrier.own(), 0, sizeof(device::BarrierState));
  align_ = [this, &stream, &align = rank_.kernel(harness_kernel::align), barrier]() mutable {
    barrier.timeout_ns = static_cast<device::uint64>(rank_.deadline_seconds() * 1e9);
    align(stream, {.threads = {32}}, barrier);
  };
  return true;
}

/// Not on the measured communicator: that may lack an all-reduce, and frees what its old graphs
/// held in a later call, which would wait for the gate.
void GraphTimer::align_by_all_reduce() {
  all_reduce_element_ = rank_.device().allocate(sizeof(float));
  if (!all_reduce_element_) throw Error("the GPU has no free memory");
  rank_.stream().set(all_reduce_element_.get(), 0, sizeof(float));
  align_ = rank_.groups().harness_communicator().prepare(
      rank_.stream(), {Collective::all_reduce, DataType::fp32, 1, rank_.control().size()},
      all_reduce_element_.get(), all_reduce_element_.get());
}

double GraphTimer::time_replay(VariantRun& run) {
  prepare(run);
  if (!run.is_captured()) return replay(run);
  if (!includes_launch_delay()) return replay_behind_gate(run);
  align_();
  return replay(run);
}

double GraphTimer::replay_behind_gate(const VariantRun& run) {
  Stream& stream = rank_.stream();
  auto& flags = *new (gate_.on_host.get()) GateFlags{};
  rank_.kernel(harness_kernel::gate)(stream, {}, gate_.on_device, gate_timeout_ns);
  align_();
  stream.start_clock();
  run.replay();
  stream.stop_clock();
  flags.open = 1;

  const double elapsed = stream.clock_us();
  if (flags.timed_out != 0) {
    ++timeouts_in_a_row_;
    return std::numeric_limits<double>::infinity();
  }
  timeouts_in_a_row_ = 0;
  gate_has_worked_ = true;
  return elapsed;
}

}  // namespace ranksweep
