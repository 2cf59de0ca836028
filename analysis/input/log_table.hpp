#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "core/results.hpp"

namespace ranksweep {

/// Beyond any real measurement; sums and ratios of smaller times stay finite.
constexpr double longest_time_us = 1e18;

/// What tells the cells of one table apart, in the order that a sweep has.
struct CellKey {
  DataType type = DataType::fp32;
  std::optional<Op> op;
  bool in_place = false;
  std::optional<int> root;
  std::int64_t bytes = 0;

  auto fields() const { return std::tie(type, op, in_place, root, bytes); }
  bool operator<(const CellKey& other) const { return fields() < other.fields(); }
};

/// The values of one size and placement.
struct Cell {
  /// Absent where the log has only a count of wrong elements.
  std::optional<double> time_us;
  std::optional<double> algbw;
  std::optional<double> busbw;
  /// In the table's `Fault` unit; absent when unchecked.
  std::optional<double> fault;
};

/// All cells with one key. A log that repeats a test has many, and each counts as a launch.
struct Tally {
  /// The means go on, but more launches would add memory and no certainty.
  static constexpr std::size_t most_times = 100;

  std::size_t count = 0;
  /// The sum of the times, the rates over all of that time, and the worst fault.
  Cell total;
  std::vector<double> times_us;
  Check check = Check::unchecked;
  /// Why the cell is wrong, if it is.
  std::string message;
  std::optional<std::uint64_t> wrong_elements;

  void add(const Cell& cell);
  void add(const Tally& other);
};

/// What a log says around a table, about how its run was set up and how it ended.
struct RunContext {
  /// Those that the job's script echoed.
  TextByName variables;
  /// What NCCL printed: "nccl" (its version), "network", and the variables that it read.
  TextByName reported;
  /// The node of each pod, which ranksweep's own programs print under Kubernetes.
  TextByName nodes;
  /// Those that error lines name, except as the victims of another host's failure.
  std::set<std::string> failed_hosts;
  std::set<std::string> stopped_hosts;
  /// The error arose on the host that printed it, as one of CUDA does.
  bool is_local_failure = false;
  /// A line that shows that the run ended through no fault of its hosts.
  std::string excuse;
  /// A hash of its ranks' and errors' lines, whose process ids tell a repeat from a copy.
  std::size_t fingerprint = 0;
  bool has_footer = true;
  /// Whether the header's range has sizes after the last row. Absent without such a header.
  std::optional<bool> has_sizes_left;
};

/// One table of a log, as far as it has been read.
struct LogTable {
  enum class Fault { wrong_elements, largest_difference, failed_validation };

  /// The line it starts on; 0 in JSON.
  std::size_t line = 0;
  /// The variant, back end and mode, and parameters that have no column.
  Row pattern;
  /// What else the log says of the run, such as its variables.
  TextByName conditions;
  /// As the log spells it; empty when it does not say.
  std::string collective;
  /// 0 when the log does not say, and then `why_no_world_size` is for the message.
  int world_size = 0;
  std::string why_no_world_size = "it does not list its ranks";
  Fault fault = Fault::wrong_elements;
  /// Why the table is not whole; empty when it is.
  std::string damage;
  /// The footer says that a check failed.
  bool failed = false;
  /// The mean busbw, where the footer says that it is too low.
  std::optional<double> too_low_busbw;
  /// What the log says of why the run ended early.
  std::string failure_line;
  /// The time column is how long the CPU took to enqueue a call.
  bool has_cpu_times = false;
  RunContext context;

  std::map<CellKey, Tally> cells;
  std::size_t empty_rows = 0;
  /// With CPU times: cells whose algbw has too few digits to give the real one.
  std::size_t vague_cells = 0;

  /// The number of blocks in a row's size: 1, or the world size.
  std::optional<std::int64_t> blocks;
  /// The range of busbw / algbw that the rounding of every row allows.
  double lowest_factor = 0;
  double highest_factor = 2;

  bool from_osu() const { return fault == Fault::failed_validation; }
  /// Keeps `text` if it says that the run failed, and says it best so far. Returns whether it says
  /// so.
  bool note_failure(std::string_view text);
  /// Sets the check of each cell, and returns whether any is wrong.
  bool judge_cells(int ranks);
  /// Adds a row, with the element count where the log has one.
  void add(CellKey key, std::int64_t count, const std::optional<Cell>& out_of_place,
           const std::optional<Cell>& in_place);
};

/// One table with its ranks, for a reader that needs each run and not the mean of the repeats.
struct LoggedRun {
  /// Its pattern has the benchmark and the world size, and its cells have their checks.
  LogTable table;
  std::vector<RankPlacement> ranks;
  /// Why its rates cannot be used. Empty if they can.
  std::string error;
};

}  // namespace ranksweep
