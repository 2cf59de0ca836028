#include "worker/protocol/timer.hpp"

#include <atomic>
#include <chrono>
#include <limits>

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

Timer::Timer(Rank& rank) : rank_(rank) {
  if (rank.spec().backend != Backend::cuda) return;
  Device& device = rank.device();
  if (rank.method().cache == CacheState::cold) {
    eviction_bytes_ = 2 * device.cache_bytes();
    eviction_buffer_ = device.allocate(eviction_bytes_);
  }
  gate_ = device.allocate_mapped(sizeof(GateFlags));
  alignment_buffer_ = device.allocate(buffer_alignment);
  if (!alignment_buffer_) throw Error("the GPU has no free memory");
  Stream& stream = rank.stream();
  stream.set(alignment_buffer_.get(), 0, buffer_alignment);
  // The whole job, so that groups contend.
  align_ranks_ = rank.groups().connect(0).communicator->prepare(
      stream, {Collective::all_reduce, DataType::fp32, 1, rank.control().size()},
      alignment_buffer_.get(), alignment_buffer_.get());
  // NCCL connects and loads its kernel in the first call, which a shut gate would block.
  rank.control().enter_sync_point();
  align_ranks_();
  stream.wait();
}

double Timer::time_replay(VariantRun& run) {
  prepare(run);
  if (gate_ && is_gated() && run.is_captured()) return replay_behind_gate(run);
  if (gate_ && run.is_captured()) align_ranks_();
  return replay(run);
}

void Timer::prepare(VariantRun& run) {
  run.refresh();
  evict(run);
  rank_.stream().wait();
  rank_.control().barrier();
}

double Timer::replay(const VariantRun& run) {
  if (rank_.method().mode == Mode::sync) return replay_call_by_call(run);
  Stream& stream = rank_.stream();
  stream.start_clock();
  run.replay();
  stream.stop_clock();
  return stream.clock_us();
}

void Timer::evict(const VariantRun& run) {
  const Rotation& rotation = run.resources().rotation();
  if (rotation.cache == CacheState::warm || rotation.slot_bytes == 0 ||
      rotation.outlasts_cache(1)) {
    return;
  }
  if (gate_) {
    if (eviction_buffer_) rank_.stream().set(eviction_buffer_.get(), 0, eviction_bytes_);
    return;
  }
  // A peer that still reads these lines would bring them back.
  rank_.control().barrier();
  LoadedKernel& evict_lines = rank_.kernel(harness_kernel::evict);
  for (const DeclaredBuffer& buffer : run.declarations().buffers) {
    if (!rotates(buffer.role) || buffer.whole.count() == 0) continue;
    evict_lines(rank_.stream(), {}, run.slot(0).address(buffer.whole),
                run.used_slots() * run.resources().region(buffer.whole).stride);
  }
}

/// Everything is queued behind a kernel that waits for the host, so no launch delay falls between
/// the events. The collective behind the gate then holds each rank until the last one has opened.
double Timer::replay_behind_gate(const VariantRun& run) {
  Stream& stream = rank_.stream();
  auto& flags = *new (gate_->on_host.get()) GateFlags{};
  rank_.kernel(harness_kernel::gate)(stream, {}, gate_->on_device, gate_timeout_ns);
  align_ranks_();
  stream.start_clock();
  run.replay();
  stream.stop_clock();
  flags.open = 1;

  const double elapsed = stream.clock_us();
  gate_failed_ = flags.timed_out != 0;
  return gate_failed_ ? std::numeric_limits<double>::infinity() : elapsed;
}

double Timer::replay_call_by_call(const VariantRun& run) {
  using Clock = std::chrono::steady_clock;
  std::chrono::duration<double, std::micro> total{};
  for (std::size_t number = 0; number < run.batch(); ++number) {
    rank_.control().barrier();
    const Clock::time_point start = Clock::now();
    run.call(number);
    rank_.stream().wait();
    total += Clock::now() - start;
  }
  return total.count();
}

}  // namespace ranksweep
