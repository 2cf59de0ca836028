#pragma once

namespace ranksweep {

/// From now on SIGINT, SIGTERM and SIGHUP only set `interrupting_signal`, so that a sweep can stop
/// its ranks and print what it has.
void defer_interruptions();

/// 0 until one has come.
int interrupting_signal();

}  // namespace ranksweep
