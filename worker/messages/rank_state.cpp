#include "worker/messages/rank_state.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <condition_variable>
#include <csignal>
#include <cstring>
#include <mutex>

#include "collectives/sync_position.hpp"
#include "core/errors.hpp"
#include "core/program.hpp"
#include "core/text.hpp"

namespace ranksweep {
namespace {

/// For signal and exit handlers.
std::atomic<RankState*> published{nullptr};
std::atomic<bool> lingers_after_fault{false};
std::array<struct sigaction, NSIG> earlier_actions;

std::int64_t wall_clock_ns() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

/// The first ending stands: what follows it is a consequence.
void record_ending(Ending ending, int signal = 0, std::optional<int> status = std::nullopt) {
  RankState* state = published;
  // A child that a benchmark forks inherits the handlers and the mapping.
  if (state == nullptr || state->ending != Ending::none || state->pid != getpid()) return;
  state->last_seen_ns = wall_clock_ns();
  state->signal = signal;
  state->exit_status = status;
  state->output_bytes = lseek(STDERR_FILENO, 0, SEEK_END);
  std::atomic_thread_fence(std::memory_order_release);
  state->ending = ending;
  if (lingers_after_fault && ending > Ending::terminated) sleep(10);
}

/// Hands the signal on, so that Open MPI still prints its stack trace.
void on_fatal_signal(int signal, siginfo_t* cause, void* /*context*/) {
  const bool is_request = signal == SIGTERM || signal == SIGINT;
  record_ending(is_request ? Ending::terminated : Ending::crashed, signal);
  sigaction(signal, &earlier_actions[static_cast<std::size_t>(signal)], nullptr);
  // A bad access happens again on return, which keeps its address in the trace.
  if (signal != SIGSEGV || cause->si_code <= 0) raise(signal);
}

void install_ending_handlers() {
  // A stack of its own, for when the fault is a stack overflow.
  static std::array<char, 1 << 16> stack;
  const stack_t alternate{.ss_sp = stack.data(), .ss_flags = 0, .ss_size = stack.size()};
  sigaltstack(&alternate, nullptr);
  struct sigaction action {};
  action.sa_sigaction = on_fatal_signal;
  action.sa_flags = SA_ONSTACK | SA_SIGINFO;
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS, SIGPIPE,
                           SIGXCPU, SIGXFSZ, SIGINT, SIGTERM}) {
    struct sigaction& earlier = earlier_actions[static_cast<std::size_t>(signal)];
    sigaction(signal, nullptr, &earlier);
    if (earlier.sa_handler != SIG_IGN) sigaction(signal, &action, nullptr);
  }
  const auto on_any_exit = [](int status, void*) {
    std::fflush(stdout);
    record_ending(Ending::exited, 0, status);
  };
  on_exit(on_any_exit, nullptr);
}

/// A shell that outlives a killed rank and its watchdog. Unless it is sent a line first, it removes
/// the segments that Open MPI 5 would leave on that host.
pid_t start_witness(const Pipe& lifeline) {
  Command witness{.words = {"/bin/sh", "-c", R"(read -r _ || rm -f -- "$@")", "sh"},
                  .input = lifeline.read_end(),
                  .detached = true};
  for (const std::string& mapping : split(read_file_if_present("/proc/self/maps"), '\n')) {
    const std::string file = mapping.substr(mapping.rfind(' ') + 1);
    if (file.starts_with("/dev/shm/sm_segment.") || file.starts_with("/dev/shm/vader_segment.")) {
      witness.words.push_back(file);
    }
  }
  return spawn(witness);
}

}  // namespace

std::string serialize(const RankState& state) {
  return {reinterpret_cast<const char*>(&state),
          offsetof(RankState, message) + strnlen(state.message, sizeof state.message - 1)};
}

RankState parse_rank_state(const std::string& bytes) {
  RankState state;
  bytes.copy(reinterpret_cast<char*>(&state),
             offsetof(RankState, message) + sizeof state.message - 1);
  return state;
}

StatePublisher::StatePublisher(RankState& state, std::uint64_t job, bool lingers)
    : state_(&state), witness_(start_witness(lifeline_)) {
  std::atomic_ref(state.job) = 0;
  state = {};
  host_and_node().copy(state.host, sizeof state.host - 1);
  state.pid = getpid();
  state.last_seen_ns = wall_clock_ns();
  std::atomic_ref(state.job) = job;

  static std::once_flag once;
  std::call_once(once, install_ending_handlers);
  // Ranks that sat out an earlier job have entered fewer.
  sync_position.restart();
  lingers_after_fault = lingers;
  published = state_;
  heartbeat_ = std::jthread([this](const std::stop_token& stop) { beat_until(stop); });
}

StatePublisher::~StatePublisher() {
  heartbeat_ = {};
  record_ending(Ending::finished);
  published = nullptr;
  if (write(lifeline_.write_end(), "\n", 1) == 1) waitpid(witness_, nullptr, 0);
}

void StatePublisher::beat_until(const std::stop_token& stop) {
  RankState& state = *state_;
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any never;
  while (!never.wait_for(lock, stop, std::chrono::milliseconds(100),
                         [&] { return stop.stop_requested(); })) {
    // Copied here, so that timed calls never touch the page that the watchdog reads.
    const SyncPosition::Snapshot position = sync_position.snapshot();
    if (position.calls != state.calls || std::chrono::steady_clock::now() < allowed_until_.load())
      note_progress();
    state.sync_points = position.sync_points;
    state.calls = position.calls;
    state.group = position.group;
    state.is_in_call = position.is_in_call;
    ++state.beats;
    if (state.ending == Ending::none) state.last_seen_ns = wall_clock_ns();
  }
}

void StatePublisher::enter(Phase phase, std::int64_t row) {
  state_->phase = phase;
  state_->row = row;
  ++state_->phases;
  note_progress();
}

void StatePublisher::note_progress() { ++std::atomic_ref(state_->progress); }

void StatePublisher::allow(double seconds) {
  allowed_until_ =
      std::chrono::steady_clock::now() + std::chrono::milliseconds(std::llround(seconds * 1000));
}

void StatePublisher::abort_with(std::string_view message, Ending ending) {
  if (!this_program().owns_process) throw Error("{}", message);
  std::fflush(nullptr);
  if (RankState* state = published) {
    message.copy(state->message, sizeof state->message - 1);
    record_ending(ending);
  } else {
    fmt::print(stderr, "{}{}: {}\n", start_error_prefix, host_and_node(), message);
  }
  _exit(exit_status::bad_result);
}

}  // namespace ranksweep
