#pragma once

#include "analysis/input/input.hpp"
#include "analysis/input/log_table.hpp"

// What a table measured: from the log's word, the one answer that fits its rows, or the user's
// word. Errors name the option that would settle it, and leave the place to the caller.
namespace ranksweep {

/// Whether its rows fit only more ranks than it lists, as after a list was shortened without a
/// mark. If the user gives a number, they must fit that one.
bool has_cut_rank_list(const LogTable& table, const LogHints& hints);
int world_size_of(const LogTable& table, const LogHints& hints);
/// The collective whose sizes a benchmark has. Empty for one that ranksweep does not have.
std::optional<Collective> shape_named(std::string_view benchmark);
std::string benchmark_of(const LogTable& table, int world_size, const LogHints& hints);

/// Whether the sizes and bandwidths are what nccl-tests prints for this collective.
bool rows_fit(const LogTable& table, Collective collective, int world_size);
/// Until mid-2020, all_gather and reduce_scatter printed the bus bandwidth in both columns.
bool repeats_busbw(const LogTable& table, Collective collective, int world_size);

}  // namespace ranksweep
