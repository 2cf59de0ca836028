#pragma once

namespace ranksweep {

/// From now on SIGINT, SIGTERM, SIGHUP and SIGPIPE only set `interrupting_signal`, so that a sweep
/// can stop its ranks and print what it has. Another one some seconds later ends the process.
void defer_interruptions();

/// 0 until one has come.
int interrupting_signal();

}  // namespace ranksweep
