#include "worker/protocol/nccl_tests.hpp"

#include <algorithm>

namespace ranksweep {
namespace {

/// Microseconds on the host's clock from the start of `enqueue` until the stream is idle.
template <typename Work>
double us_until_idle(Stream& stream, const Work& enqueue) {
  const auto start = std::chrono::steady_clock::now();
  enqueue();
  stream.wait();
  return 1e6 * seconds_since(start);
}

void make_group_of_calls(const VariantRun& run, std::size_t first) {
  Rank& rank = run.rank();
  const PerfLoop& loop = *rank.method().perf;
  const bool ends_in_barrier = loop.blocking == Blocking::wait_and_barrier ||
                               (loop.blocking == Blocking::wait && loop.is_one_thread);
  const auto calls = [&] {
    for (auto number = first; number < std::min(first + loop.group, run.batch()); ++number) {
      run.call(number);
      if (loop.blocking != Blocking::none) rank.stream().wait();
      if (ends_in_barrier) rank.start_together();
    }
  };
  // A check makes one call, whose own steps must not be fused.
  if (loop.group == 1 || run.batch() == 1) return calls();
  rank.groups().communicator(rank.world(), run.library()).as_one_group(calls);
}

}  // namespace

void NcclTestsRun::set_up(const Variant& variant, const Params& params) {
  // Once, as nccl-tests does: graphs register this memory, and some NCCLs use it after it is freed.
  rank_.pool().expect(loop_.memory, 2 * loop_.largest_bytes);
  record_and_vote(variant, params);
  if (is_alive()) agree_on_resources();
  if (!is_alive()) return;

  // More would add guards and no realism.
  constexpr std::size_t most_slots = 256;
  std::size_t slots = std::min(rotation().max_batch, most_slots);
  for (const BufferNeed& need : resources().need(1).buffers) {
    if (rotates(need.role) && need.bytes > 0)
      slots = std::clamp<std::size_t>(loop_.largest_bytes / need.bytes, 1, slots);
  }
  resources().fix_layout(slots, loop_.misalignment);
}

void NcclTestsRun::adjust_buffers(std::vector<DeclaredBuffer>& buffers) {
  // As in nccl-tests, a library without an allocator gets ordinary memory.
  const MemoryKind kind = loop_.memory;
  if (kind == MemoryKind::library && !rank_.library().why_unsupported(kind).empty()) return;
  for (DeclaredBuffer& buffer : buffers) {
    if (rotates(buffer.role)) buffer.kind = kind;
  }
}

Enqueue NcclTestsRun::bind_calls() {
  RecordedRun::bind_calls();
  return [this] {
    for (std::size_t first = 0; first < batch(); first += loop_.group)
      make_group_of_calls(*this, first);
  };
}

void NcclTestsRun::check() {
  // The calls of the loop may consume each other's results, so a check makes only one.
  enter(Phase::check);
  set_batch(1);
  if (is_captured()) capture();
  // Reading the inputs back twice would take longer than the whole loop.
  check_variant(*this, {.rounds = loop_.checks, .watches_inputs = false});
}

void NcclTestsTimer::warm_up(VariantRun& run, const VariantRun* /*original*/) {
  run.enter(Phase::first_call);
  run.set_batch(run.max_batch());
}

double NcclTestsTimer::time_replay(VariantRun& run) {
  prepare(run);
  const Method& method = rank_.method();
  const auto slowest_us = [&](const Enqueue& call) {
    return rank_.control().max(us_until_idle(rank_.stream(), call));
  };
  run.enter(Phase::first_call);
  const double first_us = slowest_us([&] { run.make_first_call(); });

  // nccl-tests warms up only out of place.
  std::size_t calls = run.rotation().in_place ? 0 : method.warmup.value_or(0);
  // A loop of slow calls may outlast the hang timeout. The first call is no measure of them.
  const std::size_t launches = loop_.graph_launches;
  const auto timed_calls = static_cast<double>(launches * run.batch());
  const bool may_be_slow =
      timed_calls > 1 && first_us / 1e6 * timed_calls > rank_.spec().hang_seconds / 4;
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
  rank_.start_together();
  return replay(run);
}

double NcclTestsTimer::replay(const VariantRun& run) {
  if (loop_.blocking != Blocking::untimed_barrier_after_group) {
    const std::size_t replays = run.is_captured() ? loop_.graph_launches : 1;
    const double total_us = us_until_idle(rank_.stream(), [&] {
      for (std::size_t i = 0; i < replays; ++i) run.replay();
    });
    return total_us / static_cast<double>(replays);
  }
  double total_us = 0;
  for (std::size_t first = 0; first < run.batch(); first += loop_.group) {
    const double group_us = us_until_idle(rank_.stream(), [&] { make_group_of_calls(run, first); });
    total_us += loop_.is_one_thread ? rank_.control().max(group_us) : group_us;
    rank_.start_together();
  }
  return total_us;
}

}  // namespace ranksweep
