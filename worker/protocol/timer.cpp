#include "worker/protocol/timer.hpp"

#include <atomic>
#include <limits>

#include <ranksweep/device/peers.h>

#include "core/errors.hpp"
#include "core/program.hpp"
#include "kernels/host/cpu.hpp"
#include "worker/protocol/sampling.hpp"

namespace ranksweep {
namespace {

struct GateFlags {
  std::atomic<std::uint32_t> open;
  std::atomic<std::uint32_t> timed_out;
};

/// The host needs microseconds to open the gate, unless a launch blocks behind it.
constexpr std::uint64_t gate_timeout_ns = 2'000'000'000;

Ballot verdict_on_empty_graph(const VariantRun& run) {
  const std::string empty = "the captured graph is empty, so there is nothing to time";
  const std::string remedy = "enqueue on the stream that the call is given, or use --mode sync";
  if (run.rank().world().control.size() > 1 || !run.traits().is_opaque)
    return {Status::failed, empty + "; " + remedy};
  return {Status::skipped, empty +
                               ": a collective in place does nothing on one rank, or the call " +
                               "uses another stream; in that case, " + remedy};
}

}  // namespace

Timer::Timer(Rank& rank) : rank_(rank) {
  if (!rank.placement().gpu || rank.method().cache == CacheState::warm) return;
  eviction_bytes_ = 2 * rank.device().cache_bytes();
  eviction_buffer_ = rank.device().allocate(eviction_bytes_);
}

void Timer::warm_up(VariantRun& run, const VariantRun* original) {
  run.enter(Phase::first_call);
  run.set_batch(1);
  prepare(run);
  const auto call_start = std::chrono::steady_clock::now();
  run.make_first_call();
  if (!run.is_alive()) return;
  // A fixed batch of slow calls may outlast the hang timeout. The first call is no measure of them.
  const auto timed_calls = static_cast<double>(run.max_batch());
  if (run.rotation().batch_is_fixed && timed_calls > 1 &&
      rank_.control().max(seconds_since(call_start)) * timed_calls >
          rank_.spec().hang_seconds / 4) {
    run.enter(Phase::warm_up);
    run.note_call_time(rank_.control().max(time_replay(run)));
  }

  for (std::size_t call = 0; call < rank_.method().warmup.value_or(0); ++call) {
    run.enter(Phase::warm_up);
    run.refresh();
    rank_.stream().wait();
    rank_.control().barrier();
    run.replay();
  }
  calibrate(run, original);

  if (run.mode() == Mode::graph) {
    return capture(run, rank_.placement().gpu && run.traits().is_opaque && original == nullptr);
  }
  run.enter(Phase::warm_up);
  time_replay(run);
}

/// A batch that comes from eager calls is too small where launching takes longer than running. If
/// it `may_grow`, it is chosen again from the graph's own time.
void Timer::capture(VariantRun& run, bool may_grow) {
  const Control& control = rank_.control();
  for (;;) {
    run.enter(Phase::capture);
    rank_.stream().wait();
    if (control.all(!run.capture())) return run.set_status(verdict_on_empty_graph(run));
    // The first replay of a graph is slower than the rest.
    run.enter(Phase::warm_up);
    const double replay_us = time_replay(run);
    if (!may_grow) return;
    const double call_us = control.max(replay_us) / static_cast<double>(run.batch());
    const std::size_t batch = batch_for(rank_.spec().backend, call_us, run.max_batch());
    if (batch < 2 * run.batch()) return;
    run.set_batch(batch);
  }
}

void Timer::calibrate(VariantRun& run, const VariantRun* original) {
  if (run.rotation().batch_is_fixed) return run.set_batch(run.max_batch());
  if (original != nullptr) return run.set_batch(std::min(original->batch(), run.max_batch()));

  // The best of a few, since a disturbance only ever makes an estimate too high.
  double call_us = std::numeric_limits<double>::infinity();
  for (int trial = 0; trial < 3; ++trial) {
    run.enter(Phase::warm_up);
    const double replay_us = rank_.control().max(time_replay(run));
    call_us = std::min(call_us, replay_us / static_cast<double>(run.batch()));
    run.set_batch(batch_for(rank_.spec().backend, call_us, run.max_batch()));
    const bool far_from_a_batch = batch_for(rank_.spec().backend, call_us / 8, 2) == 1;
    if (far_from_a_batch) return;
  }
}

double Timer::time_replay(VariantRun& run) {
  prepare(run);
  return replay(run);
}

void Timer::prepare(VariantRun& run) {
  run.refresh();
  evict(run);
  rank_.stream().wait();
  // A graph's replay is aligned on the GPU.
  run.mode() == Mode::graph ? rank_.control().barrier() : rank_.start_together();
}

void Timer::evict(const VariantRun& run) {
  const Rotation& rotation = run.rotation();
  const bool evicts_itself = rotation.slot_bytes == 0 || rotation.outlasts_cache(1);
  if (rotation.cache == CacheState::warm || (evicts_itself && !run.traits().is_opaque)) return;
  if (rank_.placement().gpu) {
    if (eviction_buffer_) rank_.stream().set(eviction_buffer_.get(), 0, eviction_bytes_);
    return;
  }
  // A peer that still reads these lines would bring them back.
  rank_.control().barrier();
  for (const std::span<const std::byte> range : run.rotating_memory()) evict_from_caches(range);
}

double Timer::replay(const VariantRun& run) {
  if (run.mode() == Mode::sync) return sum_of_calls(run);
  Stream& stream = rank_.stream();
  stream.start_clock();
  run.replay();
  stream.stop_clock();
  return stream.clock_us();
}

/// Times each call by the host's clock, from a barrier until the device is idle.
double Timer::sum_of_calls(const VariantRun& run) {
  Stream& stream = rank_.stream();
  const bool may_use_other_streams = run.traits().is_opaque;
  double total_us = 0;
  for (std::size_t number = 0; number < run.batch(); ++number) {
    rank_.start_together();
    const auto start = std::chrono::steady_clock::now();
    run.call(number);
    stream.wait();
    if (may_use_other_streams) stream.wait_for_device();
    total_us += 1e6 * seconds_since(start);
  }
  return total_us;
}

GraphTimer::GraphTimer(Rank& rank) : Timer(rank) {
  // Now, so that no row is blamed if the ranks cannot be aligned. But that may take a communicator,
  // before which a program that loads NCCL itself must be able to set NCCL's variables.
  if (rank.method().mode == Mode::graph && !this_program().loads_nccl) make_gate_and_alignment();
}

void GraphTimer::warm_up(VariantRun& run, const VariantRun* original) {
  if (run.mode() == Mode::graph && !gate_.on_host) make_gate_and_alignment();
  Timer::warm_up(run, original);
}

void GraphTimer::make_gate_and_alignment() {
  gate_ = rank_.device().allocate_mapped(sizeof(GateFlags));
  if (rank_.control().size() == 1) return;
  aligns_by_all_reduce_ = !align_by_peer_barrier();
  if (aligns_by_all_reduce_) align_ = rank_.aligning_all_reduce();
  // NCCL connects and loads its kernel in the first call, which a shut gate would block.
  rank_.stream().wait();
  rank_.control().barrier();
  align_();
  rank_.stream().wait();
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
