#include "worker/protocol/timer.hpp"

#include <atomic>
#include <chrono>
#include <limits>

#include "kernels/host/cpu.hpp"
#include "worker/protocol/perf_loop.hpp"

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
  if (rank.spec().backend != Backend::cuda || rank.method().perf) return;
  Device& device = rank.device();
  if (rank.method().cache == CacheState::cold) {
    eviction_bytes_ = 2 * device.cache_bytes();
    eviction_buffer_ = device.allocate(eviction_bytes_);
  }
  gate_ = device.allocate_mapped(sizeof(GateFlags));
  if (rank.method().mode == Mode::graph) alignment_.emplace(rank);
}

void Timer::begin_case() {
  if (gate_has_worked_) timeouts_in_a_row_ = 0;
}

void Timer::release() {
  if (alignment_) alignment_->release();
}

double Timer::time_replay(VariantRun& run) {
  prepare(run);
  if (rank_.method().perf) warm_up_perf_loop(run);
  if (!alignment_ || !run.is_captured()) return replay(run);
  if (is_gated()) return replay_behind_gate(run);
  alignment_->enqueue();
  return replay(run);
}

void Timer::prepare(VariantRun& run) {
  run.refresh();
  evict(run);
  rank_.stream().wait();
  rank_.control().barrier();
}

double Timer::replay(const VariantRun& run) {
  if (rank_.method().perf) return time_perf_loop(run);
  if (rank_.method().mode == Mode::sync) return replay_call_by_call(run);
  Stream& stream = rank_.stream();
  stream.start_clock();
  run.replay();
  stream.stop_clock();
  return stream.clock_us();
}

void Timer::evict(const VariantRun& run) {
  const Rotation& rotation = run.rotation();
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
  for (const std::span<const std::byte> range : run.rotating_memory()) evict_from_caches(range);
}

/// Everything is queued behind a kernel that waits for the host, so no launch delay falls between
/// the events. The alignment behind the gate then holds each rank until the last one has opened.
double Timer::replay_behind_gate(const VariantRun& run) {
  Stream& stream = rank_.stream();
  auto& flags = *new (gate_->on_host.get()) GateFlags{};
  rank_.kernel(harness_kernel::gate)(stream, {}, gate_->on_device, gate_timeout_ns);
  alignment_->enqueue();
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
