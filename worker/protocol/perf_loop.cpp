#include "worker/protocol/perf_loop.hpp"

#include <algorithm>
#include <chrono>

namespace ranksweep {
namespace {

void make_group_of_calls(const VariantRun& run, std::size_t first) {
  Rank& rank = run.rank();
  const PerfLoop& loop = *rank.method().perf;
  const auto calls = [&] {
    for (auto number = first; number < std::min(first + loop.group, run.batch()); ++number) {
      run.call(number);
      if (loop.blocking != Blocking::none) rank.stream().wait();
      if (loop.blocking == Blocking::wait_and_barrier) rank.control().barrier();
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
    total_us += us_until_idle(rank.stream(), [&] { make_group_of_calls(run, first); });
    rank.control().barrier();
  }
  return total_us;
}

}  // namespace ranksweep
