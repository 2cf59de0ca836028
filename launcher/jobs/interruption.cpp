#include "launcher/jobs/interruption.hpp"

#include <atomic>
#include <csignal>

namespace ranksweep {
namespace {

std::atomic<int> received_signal{0};

}  // namespace

void defer_interruptions() {
  struct sigaction action {};
  action.sa_handler = [](int signal) { received_signal = signal; };
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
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
