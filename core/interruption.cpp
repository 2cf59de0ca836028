#include "core/interruption.hpp"

#include <atomic>
#include <chrono>
#include <csignal>
#include <initializer_list>

namespace ranksweep {
namespace {

std::atomic<int> received_signal{0};
std::atomic<std::chrono::steady_clock::time_point> first_received;

void on_interruption(int signal) {
  const auto now = std::chrono::steady_clock::now();
  if (received_signal == 0) {
    first_received = now;
    received_signal = signal;
  } else if (signal != SIGPIPE && now - first_received.load() > std::chrono::seconds(3)) {
    // Sooner than this it is a double press, or one signal that came by two routes.
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }
}

}  // namespace

void defer_interruptions() {
  struct sigaction action {};
  action.sa_handler = on_interruption;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM, SIGQUIT, SIGHUP, SIGPIPE}) {
    struct sigaction earlier {};
    sigaction(signal, &action, &earlier);
    // Under nohup, a hang-up must go on being ignored.
    if (signal == SIGHUP && earlier.sa_handler == SIG_IGN) sigaction(signal, &earlier, nullptr);
  }
  // A file-size limit should be a write error, as a full disk is.
  std::signal(SIGXFSZ, SIG_IGN);
}

int interrupting_signal() { return received_signal; }

}  // namespace ranksweep
