#include "worker/protocol/timer.hpp"

#include <limits>

#include "kernels/host/cpu.hpp"
#include "worker/protocol/sampling.hpp"

namespace ranksweep {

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

  if (rank_.method().mode == Mode::graph) {
    run.enter(Phase::capture);
    rank_.stream().wait();
    if (rank_.control().all(!run.capture())) {
      run.set_status({Status::failed,
                      "the captured graph is empty, so there is nothing to time; enqueue on the "
                      "stream that the call is given, or use --mode sync"});
      return;
    }
  }
  // The first replay of a graph is slower than the rest.
  run.enter(Phase::warm_up);
  time_replay(run);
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
  rank_.control().barrier();
}

void Timer::evict(const VariantRun& run) {
  const Rotation& rotation = run.rotation();
  if (rotation.cache == CacheState::warm || rotation.slot_bytes == 0 ||
      rotation.outlasts_cache(1)) {
    return;
  }
  if (rank_.placement().gpu) {
    if (eviction_buffer_) rank_.stream().set(eviction_buffer_.get(), 0, eviction_bytes_);
    return;
  }
  // A peer that still reads these lines would bring them back.
  rank_.control().barrier();
  for (const std::span<const std::byte> range : run.rotating_memory()) evict_from_caches(range);
}

double StreamTimer::replay(const VariantRun& run) {
  Stream& stream = rank_.stream();
  stream.start_clock();
  run.replay();
  stream.stop_clock();
  return stream.clock_us();
}

double SyncTimer::replay(const VariantRun& run) {
  double total_us = 0;
  for (std::size_t number = 0; number < run.batch(); ++number) {
    rank_.control().barrier();
    total_us += us_until_idle(rank_.stream(), [&] { run.call(number); });
  }
  return total_us;
}

}  // namespace ranksweep
