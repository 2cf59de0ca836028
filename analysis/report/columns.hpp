#pragma once

#include <functional>
#include <string>
#include <vector>

#include "analysis/report/display.hpp"

namespace ranksweep {

constexpr char warning_mark = '!';
constexpr char unclear_mark = '~';
constexpr char within_launch_mark = '*';
constexpr const char* unknown_precision = "±?";
/// Stands for an interval whose ends say only that the row is noisy.
constexpr const char* wide_interval = "wide";
/// A table shows intervals up to this many percent on either side.
constexpr int widest_interval_pct = 50;
/// The same limit, as the ratio of an interval's ends.
constexpr int widest_interval_ratio = (100 + widest_interval_pct) / (100 - widest_interval_pct);

/// Whether a table shows `wide_interval` for the row's median or for its speed-up.
bool has_wide_interval(const Row& row);

/// From --columns. If it is empty, the columns follow from the values that the rows have.
using ColumnNames = std::vector<std::string>;

/// The rate that says most about rows with these metrics. Null when there is none.
const Metric* main_rate(const Metrics& metrics);

/// One value of a row, as tables show it.
struct Column {
  /// Its place in the JSON, such as "metrics.max_error". Empty for a column that only qualifies
  /// the value before it.
  std::string key;
  std::string name;
  std::string unit;
  /// Of an `ok` row; empty where the row lacks the value.
  std::function<std::string(const Row&)> cell;
  /// No cell is wider.
  std::size_t width = number_width;
  /// Whether it compares with the reference variant, which therefore has no cell in it.
  bool is_relative = false;
};

/// Works out the columns for some rows. The first also holds a row's warning mark, or its status
/// where that is not `ok`.
class ColumnChooser {
 public:
  enum class Room { scarce, ample };

  ColumnChooser(const Results& results, ColumnNames asked, Room room = Room::scarce)
      : results_(&results), asked_(std::move(asked)), room_(room) {}

  /// Notes which values the row has, and returns whether that may have changed the columns.
  bool consider(const Row& row);
  std::vector<Column> columns() const;
  /// Names the columns of --columns that no row has, and the valid ones. Empty if there is none.
  std::string error() const;

 private:
  std::vector<Column> available() const;
  std::vector<std::string> default_keys() const;

  const Results* results_;
  ColumnNames asked_;
  Room room_;
  /// Has every value that any of the rows has: one above 0, if there is one.
  Row all_{{}, {.check = Check::passed}};
};

/// Describes what has no column: the slowest and the fastest group, and each output's statistics.
std::vector<std::string> detail_lines(const Row& row);

}  // namespace ranksweep
