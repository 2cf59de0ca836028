#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/results.hpp"

namespace ranksweep {

constexpr char warning_mark = '!';
constexpr char unclear_mark = '~';

struct Rate {
  const char* metric;
  const char* name;
  const char* unit;
};

/// The rate that says most about rows with these metrics. Null when there is none.
const Rate* main_rate(const Metrics& metrics);

/// One figure of a row, as tables show it.
struct Column {
  /// A narrow table gives up the spread first, and then the rate.
  enum class Kind { spread, rate, latency, speedup, extra };

  Kind kind;
  std::string name;
  std::string unit;
  /// Empty where the row lacks the figure.
  std::function<std::string(const Row&)> cell;
};

/// Works out the columns that some rows call for. The first is the latency; for a row that has
/// none, it holds the status.
class ColumnChooser {
 public:
  explicit ColumnChooser(const Results& results) : results_(&results) {}

  void consider(const Row& row);
  std::vector<Column> columns() const;

 private:
  const Results* results_;
  /// Has every figure that any of the rows has.
  Row all_;
};

/// "output 0: bf16[4, 8], mean 0.012, stddev 1.41" for each output.
std::vector<std::string> output_lines(const Row& row);

}  // namespace ranksweep
