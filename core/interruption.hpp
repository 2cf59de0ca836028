#pragma once

namespace ranksweep {

/// From now on SIGINT, SIGTERM, SIGQUIT, SIGHUP and SIGPIPE only set `interrupting_signal`, so that
/// a sweep can stop its ranks and print what it has. Another one some seconds later ends the
/// process.
void defer_interruptions();

/// The first of those signals that has come, or 0.
int interrupting_signal();

/// Unwinds a loop of sweeps after such a signal. It is no std::exception, since it is no error.
struct Interrupted {};

inline void throw_if_interrupted() {
  if (interrupting_signal() != 0) throw Interrupted{};
}

}  // namespace ranksweep
