#pragma once

#include "worker/protocol/recorded_run.hpp"

namespace ranksweep {

/// Runs a workload's `connect` or `disconnect` on all ranks, and votes on how it went.
Ballot run_connection_hook(RecordedRun& run, const ConnectionHook& hook, std::string_view name);

}  // namespace ranksweep
