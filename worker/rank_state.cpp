#include "worker/rank_state.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstring>
#include <mutex>

#include "collectives/control.hpp"
#include "core/errors.hpp"
#include "core/process.hpp"

namespace ranksweep {
namespace {

/// For signal and exit handlers.
std::atomic<RankState*> published{nullptr};
std::array<struct sigaction, NSIG> earlier_actions;

std::int64_t wall_clock_ns() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

/// The first ending stands: what follows it is a consequence.
void record_ending(Ending ending, int code = 0) {
  RankState* state = published;
  if (state == nullptr || state->ending != Ending::none) return;
  state->last_seen_ns = wall_clock_ns();
  state->code = code;
  state->ending = ending;
  if (ending != Ending::finished) msync(state, sizeof *state, MS_SYNC);
}

/// Hands the signal on, so that Open MPI still prints its stack trace.
void on_fatal_signal(int signal) {
  record_ending(signal == SIGTERM ? Ending::terminated : Ending::crashed, signal);
  sigaction(signal, &earlier_actions[static_cast<std::size_t>(signal)], nullptr);
  raise(signal);
}

void install_ending_handlers() {
  // A stack of its own, for when the fault is a stack overflow.
  static std::array<char, 1 << 16> stack;
  const stack_t alternate{.ss_sp = stack.data(), .ss_flags = 0, .ss_size = stack.size()};
  sigaltstack(&alternate, nullptr);
  struct sigaction action {};
  action.sa_handler = on_fatal_signal;
  action.sa_flags = SA_ONSTACK;
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGTERM}) {
    sigaction(signal, &action, &earlier_actions[static_cast<std::size_t>(signal)]);
  }
  on_exit([](int status, void*) { record_ending(Ending::exited, status); }, nullptr);
}

RankState* map_new_state(const fs::path& path) {
  RankState fresh;
  host_name().copy(fresh.host, sizeof fresh.host - 1);
  fresh.pid = getpid();
  fresh.last_seen_ns = wall_clock_ns();
  append_to_file(path, {reinterpret_cast<const char*>(&fresh), sizeof fresh}, Durability::buffered);
  const int file = open(path.c_str(), O_RDWR | O_CLOEXEC);
  void* memory = mmap(nullptr, sizeof fresh, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (memory == MAP_FAILED) throw_file_error("map", path);
  close(file);
  return static_cast<RankState*>(memory);
}

void beat_until(const std::stop_token& stop, RankState& state, const fs::path& path, bool flush) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any never;
  while (!never.wait_for(lock, stop, std::chrono::milliseconds(100),
                         [&] { return stop.stop_requested(); })) {
    // Copied here, so that timed calls never touch the mapped page, which may fault.
    state.meetings = meetings_entered.load(std::memory_order_relaxed);
    // The launcher removes the file when it is done with this rank, which on another host it may
    // have had no other way to end.
    if (++state.beats % 10 == 0 && access(path.c_str(), F_OK) != 0 && errno == ENOENT) {
      _exit(exit_status::bad_result);
    }
    if (state.ending == Ending::none) state.last_seen_ns = wall_clock_ns();
    if (flush) msync(&state, sizeof state, MS_SYNC);
  }
}

}  // namespace

std::optional<RankState> read_rank_state(const fs::path& path) {
  const std::string bytes = read_file_if_present(path);
  if (bytes.size() != sizeof(RankState)) return std::nullopt;
  RankState state;
  std::memcpy(&state, bytes.data(), sizeof state);
  return state;
}

StatePublisher::StatePublisher(const fs::path& path, bool flush_each_beat)
    : state_(map_new_state(path)) {
  static std::once_flag once;
  std::call_once(once, install_ending_handlers);
  // Ranks that sat out an earlier order have entered fewer.
  meetings_entered = 0;
  published = state_;
  heartbeat_ = std::jthread(beat_until, std::ref(*state_), path, flush_each_beat);
}

StatePublisher::~StatePublisher() {
  heartbeat_ = {};
  record_ending(Ending::finished);
  published = nullptr;
  munmap(state_, sizeof *state_);
}

void StatePublisher::enter(Phase phase, std::int64_t row) {
  state_->phase = phase;
  state_->row = row;
  ++state_->progress;
}

void StatePublisher::abort_with(std::string_view message) {
  if (RankState* state = published) {
    message.copy(state->message, sizeof state->message - 1);
    record_ending(Ending::error);
  } else {
    fmt::print(stderr, "ranksweep on {}: {}\n", host_name(), message);
  }
  std::fflush(nullptr);
  _exit(exit_status::bad_result);
}

}  // namespace ranksweep
