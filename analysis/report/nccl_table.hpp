#pragma once

#include <optional>
#include <string>

#include "core/results.hpp"

// The parts of nccl-tests' table, as its parsers expect them.
namespace ranksweep {

/// What the line that starts with "# nThread" says, with nccl-tests' defaults.
struct NcclParameters {
  int gpus = 1;
  std::int64_t min_bytes = 32 << 20;
  std::int64_t max_bytes = 32 << 20;
  std::int64_t step_bytes = 1 << 20;
  /// Above 1, it counts in place of `step_bytes`.
  std::int64_t step_factor = 1;
  std::size_t warmup = 1;
  std::size_t iterations = 20;
  std::size_t group = 1;
  std::size_t checks = 1;
  std::size_t graph_launches = 0;
  std::size_t misalignment = 0;
};

/// The leading columns of a line.
struct NcclCase {
  std::size_t bytes;
  std::size_t count;
  std::string type;
  std::string op;
  int root;

  std::string columns() const;
};

/// The columns of one placement.
struct NcclValues {
  std::optional<double> time_us;
  double algbw = 0;
  double busbw = 0;
  /// Absent where nothing was checked.
  std::optional<std::uint64_t> wrong;

  std::string columns() const;
};

struct NcclSummary {
  std::size_t wrong_cells = 0;
  std::size_t timed_cells = 0;
  double total_busbw = 0;
  /// Absent unless a minimum bandwidth was set.
  std::optional<bool> meets_floor;

  void add(const NcclValues& values);
  double mean_busbw() const { return total_busbw / static_cast<double>(timed_cells); }
  std::string footer(std::string_view program) const;
};

/// Absent unless nccl-tests has a program for the row's benchmark.
std::optional<NcclCase> nccl_case(const Row& row);
NcclValues nccl_values(const Row& row, std::optional<double> time_us);

/// Writes the table's first line, and comments with the variant and parameters for `import`.
std::string nccl_title(std::string_view program, const Row& row);
std::string nccl_parameter_line(const NcclParameters& parameters);
/// "0000:19:00", without the function's number.
std::string nccl_bus_id(const RankPlacement& place);
std::string nccl_rank_line(const RankPlacement& place, std::int64_t group);

constexpr std::string_view nccl_device_heading = "#\n# Using devices\n";
constexpr std::string_view nccl_column_heads = R"(#
#                                                              out-of-place                       in-place
#       size         count      type   redop    root     time   algbw   busbw  #wrong     time   algbw   busbw  #wrong
#        (B)    (elements)                               (us)  (GB/s)  (GB/s)             (us)  (GB/s)  (GB/s)
)";

}  // namespace ranksweep
