#pragma once

#include <functional>
#include <string>
#include <vector>

#include "analysis/report/display.hpp"

namespace ranksweep {

constexpr char warning_mark = '!';
constexpr char unclear_mark = '~';
constexpr const char* unknown_precision = "±?";

/// From --columns. Empty: those that the rows call for.
using ColumnNames = std::vector<std::string>;

/// The rate that says most about rows with these metrics. Null when there is none.
const Metric* main_rate(const Metrics& metrics);

/// One figure of a row, as tables show it.
struct Column {
  /// Its place in the JSON, such as "metrics.max_error". Empty for a column that only qualifies
  /// the figure before it.
  std::string key;
  std::string name;
  std::string unit;
  /// Of an `ok` row; empty where the row lacks the figure.
  std::function<std::string(const Row&)> cell;
  /// That no cell exceeds.
  std::size_t width = figure_width;
  /// The reference has nothing to show in it.
  bool is_relative = false;
};

/// Works out the columns for some rows. The first also holds a row's warning mark, or its status
/// where that is not `ok`.
class ColumnChooser {
 public:
  enum class Room { scarce, ample };

  ColumnChooser(const Results& results, ColumnNames asked, Room room = Room::scarce)
      : results_(&results), asked_(std::move(asked)), room_(room) {}

  /// Returns whether that may have changed the columns.
  bool consider(const Row& row);
  std::vector<Column> columns() const;
  /// Names what was asked for and no row has, and what there is. Empty when nothing is missing.
  std::string complaint() const;

 private:
  std::vector<Column> available() const;
  std::vector<std::string> default_keys() const;

  const Results* results_;
  ColumnNames asked_;
  Room room_;
  /// Has every figure that any of the rows has: one above 0, if there is one.
  Row all_{.check = Check::passed};
};

/// What has no column: the slowest and the fastest group, and each output's statistics.
std::vector<std::string> detail_lines(const Row& row);

}  // namespace ranksweep
