#pragma once

#include "analysis/input/log_import.hpp"
#include "analysis/input/source.hpp"

namespace ranksweep {

/// Finds the tables of the OSU micro-benchmarks among the lines of a log.
class OsuLogReader {
 public:
  explicit OsuLogReader(LogImport& log) : log_(log) {}

  void read(const Line& line);
  void end_table();

 private:
  struct Run {
    LogTable table;
    std::optional<DataType> type;
    /// 0 until the heading.
    std::size_t columns = 0;
    bool validates = false;
    /// How many words a launcher puts before each line.
    std::size_t label_words = 0;
    /// Those of the row before.
    std::int64_t size = -1;
    std::size_t decimals = 0;
  };

  void start_table(const Line& line);
  void continue_table(const Line& line);
  void read_title(std::string_view title);
  void read_heading(const Line& line);
  void read_row(const Line& line);

  LogImport& log_;
  std::optional<Run> run_;
};

}  // namespace ranksweep
