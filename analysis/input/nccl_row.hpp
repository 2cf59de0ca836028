#pragma once

#include <optional>
#include <set>
#include <string>

#include "analysis/input/log_table.hpp"
#include "analysis/input/source.hpp"

// The words of one row of a nccl-tests table.
namespace ranksweep {

/// What a table's heading says about its rows.
struct NcclColumns {
  bool has_op = false;
  bool has_root = false;
  bool in_milliseconds = false;
  bool has_cpu_times = false;
  /// Of a table with one placement.
  bool is_in_place = false;
  LogTable::Fault fault = LogTable::Fault::wrong_elements;
  std::size_t placements = 0;
  std::size_t per_placement = 0;
};

/// Empty unless the line is the heading.
std::optional<NcclColumns> nccl_columns(const Words& words);

/// Where the size, count and type stand, after whatever a launcher put before them.
std::optional<std::size_t> nccl_row_start(const Words& words);
/// A number, or "N/A".
bool is_nccl_cell(std::string_view word);
/// Whether the row needs no more words.
bool is_whole_nccl_row(const NcclColumns& columns, const Words& row);
/// Adds the placements that are there in full, and returns whether all were.
bool add_nccl_row(LogTable& table, const NcclColumns& columns, const Words& row);

using HostNames = std::set<std::string, std::less<>>;

/// NCCL's own messages ("HOST:PID:TID [GPU] NCCL INFO ...") break into rows without so much as a
/// space. Returns what stands before one.
std::string_view without_nccl_message(std::string_view text, const HostNames& hosts);

}  // namespace ranksweep
