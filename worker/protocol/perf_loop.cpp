#include "worker/protocol/perf_loop.hpp"

#include <algorithm>
#include <chrono>

namespace ranksweep {
namespace {

void make_group_of_calls(const VariantRun& run, std::size_t first) {
  Rank& rank = run.rank();
  const PerfLoop& loop = *rank.method().perf;
  const bool ends_in_barrier = loop.blocking == Blocking::wait_and_barrier ||
                               (loop.blocking == Blocking::wait && loop.is_one_thread);
  const auto calls = [&] {
    for (auto number = first; number < std::min(first + loop.group, run.batch()); ++number) {
      run.call(number);
      if (loop.blocking != Blocking::none) rank.stream().wait();
      if (ends_in_barrier) rank.control().barrier();
    }
  };
  // A check makes one call, whose own steps must not be fused.
  if (loop.group == 1 || run.batch() == 1) return calls();
  rank.groups().communicator(rank.world(), run.library()).as_one_group(calls);
}

template <typename Enqueuing>
double us_until_idle(Stream& stream, Enqueuing enqueue) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  enqueue();
  stream.wait();
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
}

}  // namespace

void make_perf_calls(const VariantRun& run) {
  const std::size_t group = run.rank().method().perf->group;
  for (std::size_t first = 0; first < run.batch(); first += group) make_group_of_calls(run, first);
}

void warm_up_perf_loop(VariantRun& run) {
  Rank& rank = run.rank();
  const Method& method = rank.method();
  const auto slowest_us = [&](const Enqueue& call) {
    return rank.control().max(us_until_idle(rank.stream(), call));
  };
  run.enter(Phase::first_call);
  const double first_us = slowest_us([&] { run.make_first_call(); });

  // nccl-tests warms up out of place alone.
  std::size_t calls = run.rotation().in_place ? 0 : method.warmup.value_or(0);
  // A loop of slow calls may outlast the hang timeout. The first call is no measure of them.
  const std::size_t launches = method.perf->graph_launches;
  const auto timed_calls = static_cast<double>(launches * run.batch());
  const bool may_be_slow =
      timed_calls > 1 && first_us / 1e6 * timed_calls > rank.spec().hang_seconds / 4;
  if (may_be_slow) calls = std::max<std::size_t>(calls, 1);
  for (std::size_t number = 0; number < calls; ++number) {
    run.enter(Phase::warm_up);
    const double call_us = slowest_us([&] { run.call(number); });
    if (may_be_slow) run.note_call_time(static_cast<double>(launches) * call_us);
  }

  if (method.mode == Mode::graph) {
    run.enter(Phase::capture);
    run.capture();
  }
  run.enter(Phase::timing);
  rank.control().barrier();
}

double time_perf_loop(const VariantRun& run) {
  Rank& rank = run.rank();
  const PerfLoop& loop = *rank.method().perf;
  if (loop.blocking != Blocking::untimed_barrier_after_group) {
    const std::size_t replays = run.is_captured() ? loop.graph_launches : 1;
    const double total_us = us_until_idle(rank.stream(), [&] {
      for (std::size_t replay = 0; replay < replays; ++replay) run.replay();
    });
    return total_us / static_cast<double>(replays);
  }
  double total_us = 0;
  for (std::size_t first = 0; first < run.batch(); first += loop.group) {
    const double own_us = us_until_idle(rank.stream(), [&] { make_group_of_calls(run, first); });
    total_us += loop.is_one_thread ? rank.control().max(own_us) : own_us;
    rank.control().barrier();
  }
  return total_us;
}

}  // namespace ranksweep
