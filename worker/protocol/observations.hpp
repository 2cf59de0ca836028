#pragma once

#include <span>

#include "worker/protocol/timer.hpp"

// What a row says besides its times.
namespace ranksweep {

/// Adds `telemetry` to the row. Of two figures of one name, the worse stays.
void add_telemetry(Row& row, const Telemetry& telemetry);

// These are collective, and write to the run's row.
void observe_own_times(Rank& rank, VariantRun& run, std::span<const double> own_us);
void observe_busy_time(Rank& rank, Timer& timer, VariantRun& run);
void observe_outputs(Rank& rank, Timer& timer, VariantRun& run);
void observe_memory(Rank& rank, const Timer& timer, VariantRun& run, std::size_t used_before);

/// Makes one row of what each rank found.
Row merge_rank_rows(std::vector<Row> by_rank);

}  // namespace ranksweep
