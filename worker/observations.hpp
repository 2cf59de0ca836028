#pragma once

#include <span>

#include "worker/timer.hpp"

// What a row says besides its times.
namespace ranksweep {

/// Adds `readings` to the row. Of two figures of one name, the worse stays.
void add_readings(Row& row, const Readings& readings);

// These are collective, and write to the contender's row.
void observe_own_times(Rank& rank, Contender& contender, std::span<const double> own_us);
void observe_busy_time(Rank& rank, Timer& timer, Contender& contender);
void observe_outputs(Rank& rank, Timer& timer, Contender& contender);
void observe_memory(Rank& rank, const Timer& timer, Contender& contender, std::size_t used_before);

/// Makes one row of what each rank found.
Row merge_rank_rows(std::vector<Row> by_rank);

}  // namespace ranksweep
